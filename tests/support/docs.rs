//! Docs that are made from the code.

use std::path::Path;

/// Fails if the file is stale. With `UPDATE_DOCS` set, it is written first.
pub fn assert_current(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, expected).unwrap();
    }
    let current = std::fs::read_to_string(file).is_ok_and(|text| text == expected);
    assert!(current, "{path} is stale: run the tests with UPDATE_DOCS=1");
}
