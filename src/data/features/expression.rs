//! The small regular expressions of Wapiti's patterns.

/// A sequence of characters or classes, each perhaps optional or repeated, between optional anchors.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Expression {
    atoms: Vec<(Atom, Repeat)>,
    starts_text: bool,
    ends_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Atom {
    Any,
    /// By its letter, which is a capital for the complement.
    Class(char),
    Literal(char),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Repeat {
    Once,
    /// `?` takes the character if the rest then matches.
    Optional,
    /// `*` takes as few as it can, as in Wapiti.
    Many,
}

impl Atom {
    fn accepts(self, c: char) -> bool {
        let class = match self {
            Self::Any => return true,
            Self::Literal(own) => return own == c,
            Self::Class(class) => class,
        };
        let is_member = match class.to_ascii_lowercase() {
            'a' => c.is_alphabetic(),
            'd' => c.is_numeric(),
            'l' => c.is_lowercase(),
            'u' => c.is_uppercase(),
            'w' => c.is_alphanumeric(),
            's' => c.is_whitespace(),
            _ => !(c.is_alphanumeric() || c.is_whitespace() || c.is_control()),
        };
        is_member != class.is_ascii_uppercase()
    }
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let starts_text = text.starts_with('^');
        let mut expression = Self { atoms: Vec::new(), starts_text, ends_text: false };
        let mut chars = text.chars().skip(starts_text.into()).peekable();
        while let Some(c) = chars.next() {
            let atom = match c {
                '$' if chars.peek().is_none() => {
                    expression.ends_text = true;
                    break;
                }
                '*' | '?' => {
                    return Err(format!(
                        "in `{text}`, a `{c}` follows nothing that it could repeat"
                    ));
                }
                '.' => Atom::Any,
                '\\' => match chars.next().unwrap_or('\\') {
                    class if "adlpsuwADLPSUW".contains(class) => Atom::Class(class),
                    other => Atom::Literal(other),
                },
                other => Atom::Literal(other),
            };
            let repeat = match chars.next_if(|&next| next == '*' || next == '?') {
                Some('*') => Repeat::Many,
                Some(_) => Repeat::Optional,
                None => Repeat::Once,
            };
            expression.atoms.push((atom, repeat));
        }
        Ok(expression)
    }

    /// The first match. It goes through the text backwards once, so that no expression can take long.
    pub fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        // Where a match of the atoms from each one on ends, if it starts here, or one character later.
        let len = self.atoms.len();
        let mut table = vec![None; 2 * (len + 1)];
        let (mut here, mut later) = table.split_at_mut(len + 1);
        let (mut found, characters) = (None, text.char_indices().map(|(at, c)| (at, Some(c))));
        for (start, c) in characters.chain([(text.len(), None)]).rev() {
            here[len] = (!self.ends_text || c.is_none()).then_some(start);
            for (k, &(atom, repeat)) in self.atoms.iter().enumerate().rev() {
                let taking =
                    |end: Option<usize>| end.filter(|_| c.is_some_and(|c| atom.accepts(c)));
                here[k] = match repeat {
                    Repeat::Once => taking(later[k + 1]),
                    Repeat::Optional => taking(later[k + 1]).or(here[k + 1]),
                    Repeat::Many => here[k + 1].or_else(|| taking(later[k])),
                };
            }
            if start == 0 || !self.starts_text {
                found = here[0].map(|end| &text[start..end]).or(found);
            }
            std::mem::swap(&mut here, &mut later);
        }
        found
    }
}
