//! A query's text without its literals.

use sqlparser::tokenizer::Token;

use super::lex::lex;

/// The tokens of `sql`, with `?` for each literal or list of them, and without comments. Text that
/// is not made of SQL's tokens has an empty outline.
pub fn outline(sql: &str) -> String {
    let mut words: Vec<String> = Vec::new();
    for lexeme in lex(sql).unwrap_or_default() {
        let word = match lexeme.token {
            Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::EscapedStringLiteral(_)
            | Token::Placeholder(_) => "?".to_owned(),
            Token::Word(word)
                if word.quote_style.is_none() && matches!(&*word.value, "true" | "false") =>
            {
                "?".to_owned()
            }
            Token::EOF | Token::SemiColon => continue,
            token => token.to_string(),
        };
        match &words[..] {
            [.., before, comma] if word == "?" && before == "?" && comma == "," => {
                drop(words.pop())
            }
            _ => words.push(word),
        }
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::outline;

    #[test]
    fn literals_case_and_comments_make_no_difference() {
        let expected = r#"select "A" from t where a in ( ? ) and b = ?"#;
        assert_eq!(
            outline(r#"SELECT "A" FROM t WHERE a IN ('x', 'y', 3) AND b = TRUE -- note"#),
            expected
        );
        assert_eq!(outline(r#"select "A" from T where A in ($1) and b = 1.5;"#), expected);
        assert_eq!(outline("SELECT 'secret"), "");
    }
}
