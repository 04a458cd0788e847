//! Sorts characters by how their script must be searched and measured.

use unicode_normalization::char::is_combining_mark;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Script {
    /// Letters and digits of any script that puts spaces between words.
    Spaced,
    Han,
    Kana,
    Hangul,
    /// Thai, Lao, Khmer and Myanmar.
    SoutheastAsian,
    Emoji,
    /// Spaces, punctuation and other symbols.
    None,
}

impl Script {
    pub fn of(c: char) -> Self {
        if c.is_ascii() {
            return if c.is_ascii_alphanumeric() { Self::Spaced } else { Self::None };
        }
        match u32::from(c) {
            0x3005..=0x3007 | 0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF => Self::Han,
            0x2300..=0x23FF | 0x25A0..=0x27BF | 0x2B00..=0x2BFF | 0x1F000..=0x1FAFF => Self::Emoji,
            _ if !c.is_alphanumeric() && !is_combining_mark(c) => Self::None,
            0x3040..=0x312F | 0x31F0..=0x31FF | 0xFF66..=0xFF9F => Self::Kana,
            0x1100..=0x11FF | 0x3130..=0x318F | 0xAC00..=0xD7FF => Self::Hangul,
            0x0E00..=0x0EFF | 0x1000..=0x109F | 0x1780..=0x17FF => Self::SoutheastAsian,
            _ => Self::Spaced,
        }
    }

    /// Whether words cannot be told apart by spaces, so that pairs of characters stand in for them.
    pub fn is_unspaced(self) -> bool {
        matches!(self, Self::Han | Self::Kana | Self::Hangul | Self::SoutheastAsian)
    }
}

/// Half of a flag emoji.
pub fn is_regional_indicator(c: char) -> bool {
    ('\u{1F1E6}'..='\u{1F1FF}').contains(&c)
}

/// Characters that draw nothing of their own: joiners, direction marks, variation selectors, tags and skin tones.
pub fn is_invisible(c: char) -> bool {
    matches!(
        u32::from(c),
        0xAD | 0x34F | 0x61C | 0x115F | 0x1160 | 0x17B4 | 0x17B5 | 0x180B..=0x180F | 0x200B..=0x200F
            | 0x202A..=0x202E | 0x2060..=0x206F | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF | 0xFFA0
            | 0x1F3FB..=0x1F3FF | 0xE0000..=0xE0FFF
    )
}
