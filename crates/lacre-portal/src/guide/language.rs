//! How each language spells names and strings. A contract's text enters code only as a literal.

use lacre_core::contract::signature::{Field, Piece};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Node,
    Python,
    Rust,
}

impl Language {
    /// The variable that holds a field, as `attempt_time_seconds`.
    pub fn variable(self, field: Field) -> String {
        let words = field.name().split(['_', ':']);
        let joined = words.map(String::from).reduce(|name, word| match self {
            Self::Node => name + &word[..1].to_uppercase() + &word[1..],
            Self::Python | Self::Rust => name + "_" + &word,
        });
        joined.unwrap_or_default()
    }

    /// A string literal of printable ASCII, which is also safe in a line comment.
    pub fn literal(self, text: &str) -> String {
        format!("\"{}\"", self.escape(text))
    }

    /// An expression for the string that the pieces make.
    pub fn string(self, pieces: &[Piece]) -> String {
        let inner = |piece: &Piece| match (piece, self) {
            (Piece::Text(text), Self::Node) => {
                self.escape(text).replace('`', "\\`").replace('$', "\\$")
            }
            (Piece::Text(text), _) => self.escape(&text.replace('{', "{{").replace('}', "}}")),
            (Piece::Field(field), Self::Node) => format!("${{{}}}", self.variable(*field)),
            (Piece::Field(field), _) => format!("{{{}}}", self.variable(*field)),
        };
        let inner: String = pieces.iter().map(inner).collect();
        match (pieces, self) {
            ([Piece::Text(text)], _) => self.literal(text),
            ([Piece::Field(field)], _) if field.is_fact() => self.variable(*field),
            (_, Self::Node) => format!("`{inner}`"),
            (_, Self::Python) => format!("f\"{inner}\""),
            (_, Self::Rust) => format!("format!(\"{inner}\")"),
        }
    }

    /// An expression for the bytes that the pieces make, with `body` as it arrived.
    pub fn bytes(self, pieces: &[Piece]) -> String {
        const BODY: Piece = Piece::Field(Field::Body);
        let chunk = |chunk: &[Piece]| match (chunk, self) {
            ([BODY], _) => "body".into(),
            (_, Self::Node) => format!("Buffer.from({})", self.string(chunk)),
            (_, Self::Python) => format!("{}.encode()", self.string(chunk)),
            (_, Self::Rust) => format!("{}.as_bytes()", self.string(chunk)),
        };
        let chunks: Vec<String> =
            pieces.chunk_by(|a, b| *a != BODY && *b != BODY).map(chunk).collect();
        match self {
            Self::Node => format!("Buffer.concat([{}])", chunks.join(", ")),
            Self::Python => chunks.join(" + "),
            Self::Rust => format!("[{}].concat()", chunks.join(", ")),
        }
    }

    fn escape(self, text: &str) -> String {
        let escape = |c: char| match c {
            '\\' | '"' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
            ' '..='~' => c.to_string(),
            _ if self == Self::Python => format!("\\U{:08x}", u32::from(c)),
            _ => c.escape_unicode().to_string(),
        };
        text.chars().map(escape).collect()
    }
}
