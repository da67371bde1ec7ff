//! Real counters that need no PMU: page faults, context switches and CPU time.

mod arenas;
mod crowded;
mod faults;
mod footprint;
mod pages;
mod patterns;
mod sandbox;
mod scheduling;
mod seccomp;
mod thousand_scopes;
mod work;

use std::process::ExitCode;

use perfscope_tests::{Suite, named};

fn main() -> ExitCode {
    Suite::new(named![
        arenas::two_threads_in_turn,
        crowded::play,
        faults::touch_beside_another_thread,
        faults::touch_under_measure,
        footprint::count_allocations,
        footprint::count_system_calls,
        footprint::fifty_million_calls,
        footprint::many_scopes_and_threads,
        patterns::play,
        sandbox::open_a_counter,
        sandbox::work_of_each_kind,
        scheduling::nap_and_burn,
        scheduling::short_calls,
    ])
    .tests(named![
        arenas::no_thread_frees_a_small_block_of_another,
        crowded::no_figure_exceeds_its_callers_or_its_threads,
        crowded::a_sampled_figure_is_never_exact,
        crowded::a_rare_slow_call_is_in_the_total_and_the_max,
        crowded::waiting_for_a_cpu_is_not_blocking,
        crowded::scopes_that_call_each_other_at_random_take_little_memory,
        crowded::every_call_is_timed_on_request_or_with_no_thread_of_ours,
        faults::each_fresh_page_is_one_fault_of_its_own_thread,
        faults::measure_counts_faults_with_recording_off,
        footprint::a_steady_call_allocates_nothing,
        footprint::memory_is_flat_from_5_to_50_million_calls,
        footprint::a_thousand_scopes_on_64_threads_fit_in_256_mib,
        patterns::steady_calls,
        patterns::a_growing_vector,
        patterns::every_64th_call_is_dear,
        patterns::a_cheap_phase_then_long_calls,
        patterns::a_rare_rehash_is_within_one_percent,
        patterns::one_call_in_1000_sleeps,
        patterns::a_burst_just_before_a_long_call,
        patterns::nested_hot_scopes,
        scheduling::context_switches_are_right_for_an_ordinary_user,
        scheduling::sleep_is_told_apart_from_cpu_time,
        scheduling::cpu_time_of_short_calls_is_never_above_their_time,
    ])
    .tests_needing(
        seccomp::filters,
        named![
            sandbox::a_refusal_names_seccomp_and_leaves_the_rest_working,
            sandbox::events_none_survives_a_filter_that_kills,
        ],
    )
    .tests_needing(
        seccomp::notifications,
        named![footprint::a_steady_call_makes_no_system_call_but_to_read_counters],
    )
    .run()
}
