//! The compiler watches each file that is compiled in, but would miss one that is added to these folders.

fn main() {
    for folder in ["docs", "packaging/monitoring", "static"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
