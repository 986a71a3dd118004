//! Keeps users' text from being taken for layout.

/// Escapes backslashes and control characters, so that a name stays in its cell and off the terminal's controls.
pub fn plain(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if character == '\\' || character.is_control() => {
                escaped.extend(character.escape_default())
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
