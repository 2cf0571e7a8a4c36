//! Finds the library through pkg-config.

use std::env;
use std::process::Command;

fn main() {
    for variable in ["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let output = Command::new(env::var_os("PKG_CONFIG").unwrap_or_else(|| "pkg-config".into()))
        .args(["--print-errors", "--variable=libdir", "samebits"])
        .output()
        .expect("samebits needs pkg-config to find its library");
    assert!(
        output.status.success(),
        "install samebits, and put its lib/pkgconfig on PKG_CONFIG_PATH:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let folder = String::from_utf8(output.stdout).expect("the library's path is not UTF-8");
    let folder = folder.trim().replace("\\ ", " ");
    println!("cargo:rustc-link-search=native={folder}");
    println!("cargo:rustc-link-lib=dylib=samebits");
    // Cargo gives this only to the crate's own tests and examples. A dependent gets DEP_SAMEBITS_LIBDIR.
    println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
    println!("cargo:libdir={folder}");
}
