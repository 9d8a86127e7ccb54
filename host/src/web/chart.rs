//! A small area chart, drawn on the server as SVG.

use std::fmt::Write;

use maud::{Markup, html};

const HEIGHT: f64 = 100.0;

/// `values` run from `span` ago to now.
pub fn chart(title: &str, tone: &str, values: &[f64], span: &str, show: impl Fn(f64) -> String) -> Markup {
    let (peak, now) = (values.iter().copied().fold(0.0, f64::max), values.last().copied().unwrap_or(0.0));
    let (top, width) = (peak.max(1.0) * 1.05, values.len().saturating_sub(1));
    let mut points = String::new();
    for (x, value) in values.iter().enumerate() {
        let _ = write!(points, "{x},{:.1} ", HEIGHT - value / top * HEIGHT);
    }
    html! {
        figure class={ "chart " (tone) } {
            figcaption { span { (title) } strong { (show(now)) } }
            svg viewBox={ "0 -1 " (width) " " (HEIGHT + 2.0) } preserveAspectRatio="none" role="img"
                aria-label={ (title) " over the last " (span) ", with a peak of " (show(peak)) } {
                polygon points={ "0," (HEIGHT) " " (points) (width) "," (HEIGHT) } {}
                polyline points=(points) {}
            }
            .axis { span { (span) " ago" } span { "peak " (show(peak)) } span { "now" } }
        }
    }
}
