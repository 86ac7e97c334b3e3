//! Where a seat is, going by its name.

/// A number before one of these is not the seat's own.
const LARGER_THAN_A_SEAT: [&str; 8] = ["열", "행", "층", "구역", "블록", "블럭", "호차", "관"];

/// Two seats are neighbours if they have one row, and numbers that differ by one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place<'a> {
    /// What stands before the number, and what stands after it.
    pub row: (&'a str, &'a str),
    pub number: Option<u32>,
}

impl<'a> Place<'a> {
    /// Reads names such as `B-12`, `A01`, `1층 B구역 3열 12번` and `12A`.
    pub fn of(name: &'a str) -> Self {
        let plain = without_remark(name);
        let alone = Self {
            row: (name, ""),
            number: None,
        };
        Self::by_letter(plain)
            .or_else(|| Self::by_number(plain))
            .unwrap_or(alone)
    }

    /// In trains and aircraft the row has the number, and the seat a letter.
    fn by_letter(name: &'a str) -> Option<Self> {
        let letter = name.chars().last().filter(char::is_ascii_alphabetic)?;
        let row = &name[..name.len() - 1];
        let before = row.trim_end_matches(['-', ' ', '열']).chars().last()?;
        digit(before).map(|_| Self {
            row: (row, ""),
            number: Some(u32::from(letter.to_ascii_uppercase()) - u32::from('A') + 1),
        })
    }

    fn by_number(name: &'a str) -> Option<Self> {
        let is_digit = |c: char| digit(c).is_some();
        let mut head = name;
        loop {
            head = head.trim_end_matches(|c| !is_digit(c));
            let before = head.trim_end_matches(is_digit);
            let digits = Some(&head[before.len()..]).filter(|digits| !digits.is_empty())?;
            let after = &name[head.len()..];
            let unit = after.trim_start();
            if !LARGER_THAN_A_SEAT.iter().any(|word| unit.starts_with(word)) {
                let mut digits = digits.chars().filter_map(digit);
                let number = digits.try_fold(0_u32, |sum, it| sum.checked_mul(10)?.checked_add(it));
                return Some(Self {
                    row: (before, after),
                    number: Some(number?),
                });
            }
            head = before;
        }
    }
}

/// `A열 3번 (시야제한)` is beside `A열 2번`, but the brackets of `A(3)` hold its number.
fn without_remark(name: &str) -> &str {
    let has_digit = |text: &str| text.chars().any(|c| digit(c).is_some());
    match name.strip_suffix(')').and_then(|it| it.rsplit_once('(')) {
        Some((plain, remark)) if !has_digit(remark) => plain.trim_end(),
        _ => name,
    }
}

fn digit(c: char) -> Option<u32> {
    match c {
        '０'..='９' => Some(u32::from(c) - u32::from('０')),
        _ => c.to_digit(10),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_neighbours(left: &str, right: &str) -> bool {
        let left = Place::of(left);
        let right = Place::of(right);
        left.row == right.row
            && left.number.is_some()
            && left.number.map(|it| it + 1) == right.number
    }

    #[test]
    fn neighbours_are_found_in_names_as_shops_write_them() {
        for (left, right) in [
            ("A-9", "A-10"),
            ("A09", "A10"),
            ("A열 1번", "A열 2번"),
            ("1층 B구역 3열 12번", "1층 B구역 3열 13번"),
            ("12번 (3열)", "13번 (3열)"),
            ("가열 3번(시야제한)", "가열 4번"),
            ("A열 ９번 좌석", "A열 １０번 좌석"),
            ("Row 7, Seat 1", "Row 7, Seat 2"),
            ("5호차 12A", "5호차 12B"),
            ("101", "102"),
        ] {
            assert!(are_neighbours(left, right), "{left}");
        }
    }

    #[test]
    fn seats_one_behind_the_other_are_not_neighbours() {
        for (front, back) in [
            ("1층 B구역 3열 12번", "1층 B구역 4열 12번"),
            ("1층 B구역 3열 12번", "2층 B구역 3열 13번"),
            ("12번 3열", "12번 4열"),
            ("12A", "13A"),
            ("1열", "2열"),
            ("휠체어석", "동반석"),
            ("99999999999", "100000000000"),
        ] {
            assert!(!are_neighbours(front, back), "{front}");
        }
    }
}
