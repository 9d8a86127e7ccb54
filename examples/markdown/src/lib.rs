//! Renders a stranger's Markdown as HTML that is safe to put in a page.

use jobcell_guest::Result;
use pulldown_cmark::{Options, Parser};
use serde::{Deserialize, Serialize};

jobcell_guest::handlers! {
    "markdown.render" => render,
}

#[derive(Deserialize)]
struct Params {
    markdown: String,
}

#[derive(Serialize)]
struct Rendered {
    html: String,
}

fn render(params: Params) -> Result<Rendered> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, Parser::new_ext(&params.markdown, options));
    // Markdown lets raw HTML and `javascript:` links through.
    let html = ammonia::clean(&html);
    Ok(Rendered { html })
}

#[cfg(test)]
mod tests {
    use super::*;
    use jobcell_guest::{Value, json};

    fn html(markdown: &str) -> Value {
        let result = HANDLERS.call("markdown.render", json!({"markdown": markdown}));
        result.unwrap()["html"].take()
    }

    #[test]
    fn renders_markdown() {
        assert_eq!(html("# Hi ~~all~~"), "<h1>Hi <del>all</del></h1>\n");
    }

    #[test]
    fn removes_scripts() {
        assert_eq!(html("a<script>alert(1)</script>"), "<p>a</p>\n");
        assert_eq!(html("[a](javascript:alert(1))"), "<p><a rel=\"noopener noreferrer\">a</a></p>\n");
    }
}
