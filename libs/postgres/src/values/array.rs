//! Arrays of one dimension as text, such as `{a,"b c",NULL}`. Only the catalog has them.

pub(crate) fn read(text: &str) -> Option<Vec<Option<String>>> {
    let inner = text.trim().strip_prefix('{')?.strip_suffix('}')?;
    if inner.trim().is_empty() {
        return Some(Vec::new());
    }
    let (mut items, mut item) = (Vec::new(), String::new());
    let (mut in_quotes, mut was_quoted) = (false, false);
    let mut letters = inner.chars().chain([',']);
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => item.push(letters.next()?),
            '"' => (in_quotes, was_quoted) = (!in_quotes, true),
            ',' if !in_quotes => {
                let text = if was_quoted { &item } else { item.trim_end() };
                items.push((was_quoted || !text.eq_ignore_ascii_case("null")).then(|| text.into()));
                (item, was_quoted) = (String::new(), false);
            }
            ' ' if !in_quotes && (item.is_empty() || was_quoted) => {}
            _ => item.push(letter),
        }
    }
    (!in_quotes).then_some(items)
}

pub(crate) fn write(items: impl Iterator<Item = Option<String>>) -> String {
    let write = |item: Option<String>| {
        let Some(text) = item else { return "NULL".to_owned() };
        let is_special = |letter: char| letter.is_whitespace() || "{},\"\\".contains(letter);
        if text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(is_special) {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        } else {
            text
        }
    };
    format!("{{{}}}", items.map(write).collect::<Vec<_>>().join(","))
}
