//! What does not compile, and what the compiler then says. `TRYBUILD=overwrite` rewrites the answers.

#[test]
fn diagnostics() {
    // The cases are built in a crate of their own, whose manifest folder is not this one.
    // SAFETY: this is the only test of its process, so no other thread reads the environment.
    unsafe {
        std::env::set_var("UI", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ui"));
        std::env::set_var("PTX", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ui/k.ptx"));
    }
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
