use std::fmt;

/// Where a list continues: the key of the last row seen. Each has exactly one spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor(pub i64);

impl Cursor {
    pub fn parse(text: &str) -> Option<Self> {
        let cursor = Self(i64::from_str_radix(text.strip_prefix('c')?, 16).ok()?);
        (cursor.to_string() == text).then_some(cursor)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "c{:016x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_reads_back_as_it_was_written() {
        for cursor in [0, 255, i64::MAX].map(Cursor) {
            assert_eq!(Cursor::parse(&cursor.to_string()), Some(cursor));
        }
    }

    #[test]
    fn any_other_spelling_is_refused() {
        for text in ["", "cff", "c00000000000000FF", "c-000000000000001", "cffffffffffffffff"] {
            assert_eq!(Cursor::parse(text), None, "{text}");
        }
    }
}
