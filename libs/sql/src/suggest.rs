//! Finds the name that a misspelt one was meant to be.

/// Longer than any real name. Comparing costs the product of the lengths.
const LONGEST_NAME: usize = 256;

/// The known name closest to `name`, if any is close enough to be a slip.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_lowercase();
    let slips = name.chars().count().div_ceil(3);
    known
        .into_iter()
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&name, &lower);
            let overlaps = name.len().min(lower.len()) >= 3
                && (lower.contains(&name) || name.contains(&lower));
            (distance <= slips || overlaps).then_some((distance, candidate))
        })
        .min()
        .map(|(_, candidate)| candidate)
}

/// [`nearest`], as a sentence for an error's help.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(name, known).map(|name| format!("did you mean `{name}`?"))
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_slips_and_parts_but_not_strangers() {
        let known = ["bookings", "booking_value", "cancel_rate"];
        assert_eq!(nearest("bokoings", known), Some("bookings"));
        assert_eq!(nearest("BOOKINGS", known), Some("bookings"));
        assert_eq!(nearest("cancel", known), Some("cancel_rate"));
        assert_eq!(nearest("revenue", known), None);
    }
}
