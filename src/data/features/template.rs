//! Feature templates in the form of CRF++ and Wapiti.

use super::command::Command;
use crate::data::{Input, Items};
use crate::{Error, Result};

const MAX_TEMPLATES: usize = 10_000;

/// The features of a CRF++ template or a Wapiti pattern file. They replace the built-in ones,
/// unless you call [`beside_built_in`](Self::beside_built_in).
///
/// A line that starts with `U` has a weight for each label, one with `B` for each pair of
/// neighbouring labels, and one with `*` both. Without a `B` or `*` line, the model has no
/// transitions. In a line, these commands read column c of the token r rows away. The word is
/// column 0.
///
/// | Command | Stands for |
/// |---|---|
/// | `%x[r,c]` | its text |
/// | `%t[r,c,"expression"]` | whether the expression matches in it |
/// | `%m[r,c,"expression"]` | the first match |
///
/// A capital command gives lower case. `docs/formats.md` has the expressions.
///
/// ```
/// use structmin::data::{Input, Template};
///
/// let text = "U00:%x[0,0]\nU01:%x[-1,0]/%x[0,0]\nB\n";
/// Template::read(Input::from_reader("template", text.as_bytes())?)?;
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    name: String,
    lines: Vec<TemplateLine>,
    is_beside_built_in: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct TemplateLine {
    number: usize,
    text: String,
    /// Literal text, and the command that follows it.
    pieces: Vec<(String, Command)>,
    rest: String,
}

impl TemplateLine {
    fn parse(number: usize, text: &str) -> Result<Self, String> {
        // Wapiti allows a comment at the end of a line, but in CRF++ a `#` is part of the name. No
        // name has a TAB, so a `#` after a TAB always starts a comment.
        let text = match text.split_once('\t') {
            Some((text, rest)) if rest.trim_ascii().starts_with('#') => text.trim_ascii(),
            _ => text,
        };
        let stops: &[char] = if text.starts_with(['U', 'B']) { &['%'] } else { &['%', '#'] };
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some((literal, after)) = rest.find(stops).map(|stop| rest.split_at(stop)) {
            let Some(after) = after.strip_prefix('%') else {
                rest = literal.trim_end();
                break;
            };
            let command;
            (command, rest) = Command::parse(after)?;
            pieces.push((literal.to_owned(), command));
        }
        if rest.contains('\t') || pieces.iter().any(|(literal, _)| literal.contains('\t')) {
            return Err("a template may not hold a TAB".into());
        }
        Ok(Self { number, text: text.to_owned(), pieces, rest: rest.to_owned() })
    }

    fn is_pair(&self) -> bool {
        self.text.starts_with(['B', 'b', '*'])
    }

    fn is_single(&self) -> bool {
        self.text.starts_with(['U', 'u', '*'])
    }

    fn expand(&self, items: &Items, token: usize, name: &mut String) {
        name.clear();
        for (literal, command) in &self.pieces {
            name.push_str(literal);
            command.expand(items, token, name);
        }
        name.push_str(&self.rest);
    }
}

impl Template {
    /// Reads a template file. Empty lines and `#` comments are skipped. Any other line that is no
    /// template is an error, where CRF++ would silently drop it.
    pub fn read(mut input: Input) -> Result<Self> {
        let (mut lines, mut line) = (Vec::new(), String::new());
        while input.read_line(&mut line)? {
            let text = line.trim_ascii();
            let parsed = match text.chars().next() {
                None | Some('#') => continue,
                _ if lines.len() == MAX_TEMPLATES => {
                    Err(format!("there are more than {MAX_TEMPLATES} templates"))
                }
                Some('U' | 'B' | 'u' | 'b' | '*') => TemplateLine::parse(input.line_number(), text),
                _ => Err("a template starts with `U`, `B` or `*`, and a comment with `#`".into()),
            };
            lines.push(parsed.map_err(|cause| input.error(cause))?);
        }
        if lines.is_empty() {
            return Err(Error::file(input.name(), "there is no template"));
        }
        Ok(Self { name: input.name().to_owned(), lines, is_beside_built_in: false })
    }

    /// Adds the template's features to the built-in ones. The model then has transitions, with or
    /// without a `B` line.
    #[must_use]
    pub fn beside_built_in(self) -> Self {
        Self { is_beside_built_in: true, ..self }
    }

    /// Whether the built-in features are extracted too.
    pub(crate) fn is_beside_built_in(&self) -> bool {
        self.is_beside_built_in
    }

    /// The templates, one on each line.
    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{}\n", line.text)).collect()
    }

    /// Fails if a template reads past the `columns` that come before the label.
    pub(crate) fn check_columns(&self, columns: usize) -> Result<()> {
        for line in &self.lines {
            if let Some(column) =
                line.pieces.iter().map(|piece| piece.1.column).find(|&c| c >= columns)
            {
                let what = if column == columns { "is the label" } else { "does not exist" };
                let cause = format!(
                    "`{}` reads column {column}, which {what}: the inputs are columns 0 to {}",
                    line.text,
                    columns.saturating_sub(1)
                );
                return Err(Error::line(&self.name, line.number, cause));
            }
        }
        Ok(())
    }

    /// Whether the model has transitions, and no `B` line makes them depend on the input.
    pub(crate) fn has_plain_transitions(&self) -> bool {
        let mut pairs = self.lines.iter().filter(|line| line.is_pair()).peekable();
        (self.is_beside_built_in || pairs.peek().is_some())
            && pairs.all(|line| line.pieces.is_empty())
    }

    /// Calls `visit` with the expansion of each `B` line, or of each `U` line.
    pub(super) fn expand(
        &self,
        are_pairs: bool,
        items: &Items,
        token: usize,
        name: &mut String,
        mut visit: impl FnMut(&str),
    ) {
        for line in self
            .lines
            .iter()
            .filter(|line| if are_pairs { line.is_pair() } else { line.is_single() })
        {
            line.expand(items, token, name);
            visit(name);
        }
        let is_plain = |line: &TemplateLine| line.is_pair() && line.pieces.is_empty();
        if are_pairs && self.is_beside_built_in && !self.lines.iter().any(is_plain) {
            visit("B");
        }
    }
}
