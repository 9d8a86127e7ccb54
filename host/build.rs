fn main() {
    // The binary embeds these folders, and the compiler would miss a new file in them.
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=wit");
}
