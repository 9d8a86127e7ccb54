//! The examples do their work in the real sandbox.

use base64::prelude::*;

use crate::support::*;

fn run_example(name: &str, params: &Value) -> Value {
    Stage::new().run(&format!("run '{}' '{params}'", repository().join("examples").join(name).display())).json()
}

#[test]
fn markdown_is_rendered_and_sanitised() {
    let html = run_example("markdown", &json!({ "markdown": "# Hi\n<script>alert(1)</script>" }))["html"].clone();
    assert_eq!(html.as_str().unwrap().trim(), "<h1>Hi</h1>");
}

#[test]
fn an_image_is_scaled_to_fit() {
    let image = BASE64_STANDARD.encode(include_bytes!("data/tiles.png"));
    let thumbnail = run_example("thumbnail", &json!({ "image": image }));
    assert_eq!([&thumbnail["width"], &thumbnail["height"]], [128, 64]);
}
