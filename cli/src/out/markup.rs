//! Users' text inside a diagram or a page, where it must stay text.

/// With all that Mermaid, Markdown or HTML could act on written as entity codes.
pub fn mermaid(text: &str) -> String {
    let plain = |c: char| (c.is_alphanumeric() && !super::is_hidden(c)) || " -".contains(c);
    text.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}

/// For the inside of a quoted label.
pub fn dot(text: &str) -> String {
    super::spelled_out(text).replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"")
}

/// One line of Markdown with no markup.
pub fn markdown(text: &str) -> String {
    let escaped = |c: char| ("\\`*_[]<>&!|~#:@$".contains(c).then_some('\\')).into_iter().chain([c]);
    super::spelled_out(text).chars().flat_map(escaped).collect()
}
