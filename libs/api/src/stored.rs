//! A dataset's contents, as the registry keeps them: a version, and then the message.

use noctua_selection::Contents;
use prost::Message;

use crate::v1;

const VERSION: u8 = 1;

/// What the registry keeps of `contents`.
pub fn store_contents(contents: Contents) -> Vec<u8> {
    [vec![VERSION], v1::Contents::from(contents).encode_to_vec()].concat()
}

/// The contents that were stored, unless a later release wrote what this one cannot read.
pub fn stored_contents(stored: &[u8]) -> Option<Contents> {
    v1::Contents::decode(stored.strip_prefix(&[VERSION])?).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use noctua_selection::Stored;
    use noctua_sql::{Grain, ast::Expr};
    use noctua_time::Zone;

    use super::*;

    #[test]
    fn the_stored_form_is_fixed_and_a_later_one_is_not_misread() {
        let contents = Contents {
            event_source: "s".to_owned(),
            grain: Some(Grain::Day),
            zone: Zone::UTC,
            values: vec![Stored { column: "c".to_owned(), holds: Expr::qualified("s", "c") }],
            components: Vec::new(),
        };
        let mut stored = b"\x01\x0a\x01s\x10\x04\x1a\x03UTC\x22\x08\x0a\x01c\x12\x03s.c".to_vec();
        assert_eq!(store_contents(contents.clone()), stored);
        assert_eq!(stored_contents(&stored), Some(contents));
        stored[0] = 2;
        assert_eq!(stored_contents(&stored), None);
    }
}
