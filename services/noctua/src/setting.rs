//! A setting as the user writes it, after `--set` or `SET`.

use noctua_api::v1::Setting;

/// Reads `name=value`. The value may be in single quotes, as it would be in SQL.
pub(crate) fn parse(text: &str) -> Result<Setting, String> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.trim().is_empty())
        .ok_or("a setting is written name=value, as in source=live")?;
    let value = value.trim();
    let quoted = value.strip_prefix('\'').and_then(|value| value.strip_suffix('\''));
    Ok(Setting {
        name: name.trim().to_lowercase(),
        value: quoted.map_or_else(|| value.to_owned(), |text| text.replace("''", "'")),
    })
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn reads_bare_and_quoted_values() {
        for (text, value) in [("a=b=c", "b=c"), (" A = 'it''s ' ", "it's "), ("a='", "'")] {
            let setting = parse(text).unwrap();
            assert_eq!((setting.name.as_str(), setting.value.as_str()), ("a", value));
        }
        assert!(parse("a").is_err() && parse("=b").is_err());
    }
}
