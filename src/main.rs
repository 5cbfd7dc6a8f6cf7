use std::process::ExitCode;

/// The codec reserves room for a list by the length that a reply claims. The system allocator would abort on a garbled
/// length, while this one only reserves address space.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // By default it holds freed memory for some seconds, in which the other polls pile theirs on top.
    if std::env::var_os("MIMALLOC_PURGE_DELAY").is_none() {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    }
    cmak::cli::run(std::env::args_os().skip(1))
}
