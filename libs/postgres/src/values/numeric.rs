//! NUMERIC's binary form: a sign, a scale, and digits in base 10,000 with the weight of the first.

use bytes::{Buf, BufMut, BytesMut};

const NEGATIVE: u16 = 0x4000;
/// Far more than a decimal holds, and few enough that a short message cannot ask for much memory.
const MAX_DIGITS: i32 = 400;

/// Writes a decimal such as `-12.50`.
pub(super) fn write(decimal: &str, out: &mut BytesMut) -> Option<()> {
    let digits = decimal.strip_prefix('-').unwrap_or(decimal);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (before, after) = (whole.len().next_multiple_of(4), fraction.len().next_multiple_of(4));
    let padded = format!("{whole:0>before$}{fraction:0<after$}");
    let group = |at| padded.get(at..at + 4)?.parse::<u16>().ok();
    let groups: Vec<_> = (0..padded.len()).step_by(4).map(group).collect::<Option<_>>()?;
    let end = groups.iter().rposition(|group| *group != 0).map_or(0, |last| last + 1);
    let start = groups.iter().position(|group| *group != 0).unwrap_or(end);
    let weight = i16::try_from(before / 4).ok()? - 1 - i16::try_from(start).ok()?;
    out.put_u16(u16::try_from(end - start).ok()?);
    out.put_i16(if end == 0 { 0 } else { weight });
    out.put_u16(if digits == decimal || end == 0 { 0 } else { NEGATIVE });
    out.put_u16(u16::try_from(fraction.len()).ok()?);
    groups[start..end].iter().for_each(|group| out.put_u16(*group));
    Some(())
}

/// Gives a decimal such as `-12.50`. NaN and the infinities have none.
pub(super) fn read(bytes: &[u8]) -> Option<String> {
    let (mut head, groups) = bytes.split_at_checked(8)?;
    let (count, weight) = (usize::from(head.get_u16()), i32::from(head.get_i16()));
    let (sign, scale) = (head.get_u16(), i32::from(head.get_u16()));
    let groups: Vec<_> = groups.chunks_exact(2).map(|mut group| group.get_u16()).collect();
    let is_sound = groups.len() == count && groups.iter().all(|group| *group < 10_000);
    (is_sound && [0, NEGATIVE].contains(&sign) && scale.max(weight * 4) <= MAX_DIGITS)
        .then_some(())?;
    let of_weight = |wanted: i32| {
        let group = usize::try_from(weight - wanted).ok().and_then(|at| groups.get(at));
        format!("{:04}", group.unwrap_or(&0))
    };
    let whole: String = (0..=weight).rev().map(of_weight).collect();
    let fraction: String = (1..=(scale + 3) / 4).map(|place| of_weight(-place)).collect();
    let sign = if sign == NEGATIVE { "-" } else { "" };
    let decimal =
        format!("{sign}{:0>1}.{}", whole.trim_start_matches('0'), &fraction[..scale as usize]);
    Some(decimal.trim_end_matches('.').to_owned())
}
