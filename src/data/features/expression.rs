//! The small regular expressions of Wapiti's patterns, in the syntax of the `regex` crate.

use regex::Regex;

#[derive(Clone, Debug)]
pub(super) struct Expression(pub Regex);

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// What a backslash and this letter stand for. A capital is the complement.
fn class(letter: char) -> Option<String> {
    let members = match letter.to_ascii_lowercase() {
        'a' => r"\p{Alphabetic}",
        'd' => r"\pN",
        'l' => r"\p{Lowercase}",
        'u' => r"\p{Uppercase}",
        'w' => r"\p{Alphabetic}\pN",
        's' => r"\p{White_Space}",
        'p' => r"[^\p{Alphabetic}\pN\p{White_Space}\p{Cc}]",
        _ => return None,
    };
    Some(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" }))
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let literal = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
        let (mut pattern, mut chars) = (String::from("(?s)"), text.chars().peekable());
        pattern.extend(chars.next_if_eq(&'^'));
        while let Some(c) = chars.next() {
            pattern += &match c {
                '$' if chars.peek().is_none() => "$".into(),
                '*' | '?' => {
                    return Err(format!(
                        "in `{text}`, a `{c}` follows nothing that it could repeat"
                    ));
                }
                '.' => ".".into(),
                '\\' => {
                    let escaped = chars.next().unwrap_or('\\');
                    class(escaped).unwrap_or_else(|| literal(escaped))
                }
                other => literal(other),
            };
            // Wapiti's `*` is not greedy.
            pattern += match chars.next_if(|&next| next == '*' || next == '?') {
                Some('*') => "*?",
                Some(_) => "?",
                None => "",
            };
        }
        Regex::new(&pattern).map(Self).map_err(|_| format!("the expression `{text}` is too long"))
    }
}
