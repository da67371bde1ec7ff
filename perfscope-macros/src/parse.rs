//! Parses the annotated item, only as far as needed.
//!
//! Bodies stay tokens, so half-typed code and syntax newer than `syn` pass through unharmed.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Result, Signature, Token, Visibility, token};

#[derive(Clone)]
pub struct Item {
    pub attrs: Vec<Attribute>,
    /// Visibility and `default`.
    prefix: TokenStream,
    pub kind: Kind,
    /// Absent where the item ends in a semicolon.
    pub body: Option<Body>,
}

#[derive(Clone)]
pub enum Kind {
    Function(Box<Signature>),
    /// An `impl` or trait, with the tokens up to its brace.
    Methods(TokenStream),
    Module(TokenStream),
}

#[derive(Clone)]
pub struct Body {
    /// The braces' span also decides which edition's drop order the block follows.
    pub span: Span,
    pub inner_attrs: Vec<Attribute>,
    pub content: TokenStream,
}

/// One of the things in an `impl`, trait or `mod`.
pub enum Member {
    Item(Item),
    Other(TokenStream),
}

impl Parse for Item {
    fn parse(input: ParseStream) -> Result<Self> {
        let attrs = Attribute::parse_outer(input)?;
        let visibility: Visibility = input.parse()?;
        let default: Option<Token![default]> = input.parse()?;
        let ahead = input.fork();
        ahead.parse::<Option<Token![unsafe]>>()?;
        let kind = if ahead.peek(Token![impl]) || ahead.peek(Token![trait]) {
            Kind::Methods(header(input)?)
        } else if ahead.peek(Token![mod]) {
            Kind::Module(header(input)?)
        } else {
            Kind::Function(input.parse()?)
        };
        let body = match input.parse::<Option<Token![;]>>()? {
            Some(_) => None,
            None => Some(input.parse()?),
        };
        Ok(Self { attrs, prefix: quote!(#visibility #default), kind, body })
    }
}

fn header(input: ParseStream) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    // Braces followed by `>` or `,` are a const argument, as in `impl Matrix<{ N + 1 }>`.
    let at_body = || input.peek(token::Brace) && !input.peek2(Token![>]) && !input.peek2(Token![,]);
    while !at_body() && !input.peek(Token![;]) {
        tokens.append(input.parse::<TokenTree>()?);
    }
    Ok(tokens)
}

impl Parse for Body {
    fn parse(input: ParseStream) -> Result<Self> {
        let content;
        let brace = syn::braced!(content in input);
        let inner_attrs = Attribute::parse_inner(&content)?;
        Ok(Self { span: brace.span.join(), inner_attrs, content: content.parse()? })
    }
}

impl Body {
    pub fn members(&self) -> Result<Vec<Member>> {
        let members = |input: ParseStream| {
            let mut members = Vec::new();
            while !input.is_empty() {
                let ahead = input.fork();
                members.push(match ahead.parse() {
                    Ok(item) => {
                        input.advance_to(&ahead);
                        Member::Item(item)
                    }
                    Err(_) => Member::Other(other_member(input)?),
                });
            }
            Ok(members)
        };
        members.parse2(self.content.clone())
    }

    /// `content` in braces that stand where the body's did.
    pub fn braces(&self, content: TokenStream) -> TokenStream {
        let mut group = Group::new(Delimiter::Brace, content);
        group.set_span(self.span);
        group.into_token_stream()
    }
}

/// Stopping early, as at the braces in `const A: B = B {};`, does no harm: the rest is no item.
fn other_member(input: ParseStream) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    while !input.is_empty() {
        let token: TokenTree = input.parse()?;
        let is_last = ends_item(&token);
        tokens.append(token);
        if is_last {
            break;
        }
    }
    Ok(tokens)
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) => punct.as_char() == ';',
        // An invisible group is a `macro_rules` fragment, such as `$item`.
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            group.stream().into_iter().last().is_some_and(|last| ends_item(&last))
        }
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => false,
    }
}

impl ToTokens for Item {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.append_all(&self.attrs);
        self.prefix.to_tokens(tokens);
        match &self.kind {
            Kind::Function(signature) => signature.to_tokens(tokens),
            Kind::Methods(header) | Kind::Module(header) => header.to_tokens(tokens),
        }
        tokens.extend(match &self.body {
            Some(body @ Body { inner_attrs, content, .. }) => {
                body.braces(quote!(#(#inner_attrs)* #content))
            }
            None => quote!(;),
        });
    }
}

/// Whether `word` is among the tokens, at any depth.
pub fn mentions(tokens: TokenStream, word: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == word,
        TokenTree::Group(group) => mentions(group.stream(), word),
        // A format string can name a variable.
        TokenTree::Literal(literal) => literal.to_string().contains(&format!("{{{word}")),
        TokenTree::Punct(_) => false,
    })
}

pub fn is_ours(path: &syn::Path) -> bool {
    path.segments.last().is_some_and(|segment| segment.ident == "perfscope")
}
