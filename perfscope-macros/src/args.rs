//! Parses what stands between the attribute's parentheses.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Path, Result, Token, Type};

/// A value with its key, which errors point at.
#[derive(Clone)]
pub struct Arg<T> {
    pub key: Ident,
    pub value: T,
}

#[derive(Clone, Default)]
pub struct Args {
    pub name: Option<Arg<Expr>>,
    pub items: Option<Arg<Expr>>,
    pub by: Option<Arg<Type>>,
    pub label: Option<Arg<Expr>>,
    pub note: Option<Arg<Expr>>,
    pub parallel: Option<Arg<()>>,
    pub krate: Option<Arg<Path>>,
    pub skip: Option<Arg<()>>,
    /// From the other attributes of the item, and of those around it.
    pub keeps_async: bool,
    pub tracks_caller: bool,
}

impl Args {
    pub fn crate_path(&self) -> TokenStream {
        self.krate.as_ref().map_or_else(|| quote!(::perfscope), |arg| arg.value.to_token_stream())
    }

    /// The expressions that are evaluated at each call.
    pub fn expressions(&self) -> impl Iterator<Item = &Arg<Expr>> {
        [&self.items, &self.label, &self.note].into_iter().flatten()
    }

    /// Fills in what an item takes from the annotated item around it.
    pub fn within(self, outer: &Self) -> Self {
        Self {
            by: self.by.or_else(|| outer.by.clone()),
            krate: self.krate.or_else(|| outer.krate.clone()),
            keeps_async: outer.keeps_async,
            ..self
        }
    }
}

impl Parse for Args {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut args = Self::default();
        while !input.is_empty() {
            if input.peek(syn::LitStr) {
                return Err(input.error("a name needs its key: write `name = \"...\"`"));
            }
            let key = Ident::parse_any(input).map_err(|error| Error::new(error.span(), KEYS))?;
            match key.to_string().as_str() {
                "name" => {
                    let value = value(input, &key, "\"synthesis\"", Expr::parse)?;
                    set(&mut args.name, key, value)?;
                }
                "items" => {
                    let value = value(input, &key, "rows.len()", Expr::parse)?;
                    set(&mut args.items, key, value)?;
                }
                "by" => {
                    let value = value(input, &key, "T", Type::parse)?;
                    set(&mut args.by, key, value)?;
                }
                "label" => {
                    let value = value(input, &key, "route", Expr::parse)?;
                    set(&mut args.label, key, value)?;
                }
                "note" => {
                    let value = value(input, &key, "request.id", Expr::parse)?;
                    set(&mut args.note, key, value)?;
                }
                "parallel" if input.is_empty() || input.peek(Token![,]) => {
                    set(&mut args.parallel, key, ())?;
                }
                "parallel" => return Err(Error::new(key.span(), "`parallel` takes no value")),
                "crate" => {
                    let value = value(input, &key, "my::reexport", Path::parse_mod_style)?;
                    set(&mut args.krate, key, value)?;
                }
                "skip" if input.is_empty() || input.peek(Token![,]) => {
                    set(&mut args.skip, key, ())?;
                }
                "skip" => {
                    let message = "`skip` takes no value: put it on the item to leave out";
                    return Err(Error::new(key.span(), message));
                }
                _ => {
                    return Err(Error::new(
                        key.span(),
                        format!("unknown argument `{key}`: {KEYS}"),
                    ));
                }
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(args)
    }
}

const KEYS: &str = "expected `name`, `items`, `by`, `label`, `note`, `parallel`, `crate` or `skip`";

fn value<T>(
    input: ParseStream,
    key: &Ident,
    example: &str,
    parse: fn(ParseStream) -> Result<T>,
) -> Result<T> {
    let usage = |span| Error::new(span, format!("write `{key}` as in `{key} = {example}`"));
    if input.parse::<Token![=]>().is_err() || input.is_empty() {
        return Err(usage(key.span()));
    }
    let start = input.span();
    parse(input).map_err(|_| usage(start))
}

fn set<T>(slot: &mut Option<Arg<T>>, key: Ident, value: T) -> Result<()> {
    if slot.is_some() {
        return Err(Error::new(key.span(), format!("`{key}` is given twice")));
    }
    *slot = Some(Arg { key, value });
    Ok(())
}
