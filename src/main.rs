use std::process::ExitCode;

/// The codec reserves room for a list by the length that a reply claims. The system allocator would abort on a garbled
/// length, while this one only reserves address space.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cmak::cli::run(std::env::args_os().skip(1))
}
