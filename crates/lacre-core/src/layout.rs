/// A way of spacing JSON text. Unlike parsing and printing, it keeps the order of the keys and
/// the spelling of every number and string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Compact,
    /// A space after each comma and colon.
    Spaced,
    /// One member a line, indented by two spaces.
    Indented,
}

/// Deeper levels are not indented further, which keeps the output linear in the input.
const DEEPEST_INDENT: usize = 32;

impl Layout {
    pub fn apply(self, json: &str) -> String {
        let mut out = String::with_capacity(json.len());
        let (mut in_string, mut escaped, mut depth, mut last) = (false, false, 0_usize, ' ');
        for c in json.chars() {
            if in_string {
                in_string = c != '"' || escaped;
                escaped = c == '\\' && !escaped;
                out.push(c);
                continue;
            }
            if c.is_ascii_whitespace() {
                continue;
            }
            let (opened, closes) = (matches!(last, '{' | '['), matches!(c, '}' | ']'));
            depth = (depth + usize::from(opened)).saturating_sub(closes.into());
            if self == Self::Indented && (opened != closes || last == ',') {
                out.push('\n');
                out.push_str(&"  ".repeat(depth.min(DEEPEST_INDENT)));
            } else if self != Self::Compact && matches!(last, ':' | ',') {
                out.push(' ');
            }
            (in_string, last) = (c == '"', c);
            out.push(c);
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_spacing_changes() {
        let json = r#" {"z" : [1e999, {} ], "a":"\\\" ,{"}"#;
        assert_eq!(Layout::Compact.apply(json), r#"{"z":[1e999,{}],"a":"\\\" ,{"}"#);
        assert_eq!(Layout::Spaced.apply(json), r#"{"z": [1e999, {}], "a": "\\\" ,{"}"#);
        let indented = "{\n  \"z\": [\n    1e999,\n    {}\n  ],\n  \"a\": \"\\\\\\\" ,{\"\n}";
        assert_eq!(Layout::Indented.apply(json), indented);
    }
}
