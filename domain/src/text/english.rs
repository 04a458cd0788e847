//! What search knows about English beyond its stemmer.

/// Words too common to tell texts apart. "May" and "will" are left out, being a month and names as well.
#[rustfmt::skip]
pub fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        // Articles and other determiners.
        "a" | "an" | "the" | "this" | "that" | "these" | "those" | "some" | "any" | "each" | "both" | "such" | "all"
        // Pronouns.
        | "i" | "me" | "my" | "myself" | "we" | "us" | "our" | "ours" | "ourselves" | "you" | "your" | "yours"
        | "yourself" | "he" | "him" | "his" | "himself" | "she" | "her" | "hers" | "herself" | "it" | "its" | "itself"
        | "they" | "them" | "their" | "theirs" | "themselves"
        // Question words.
        | "what" | "which" | "who" | "whom" | "whose" | "when" | "where" | "why" | "how"
        // Auxiliaries.
        | "am" | "is" | "are" | "was" | "were" | "be" | "been" | "being" | "have" | "has" | "had" | "having" | "do"
        | "does" | "did" | "doing" | "can" | "could" | "shall" | "should" | "would" | "might"
        // Prepositions.
        | "of" | "at" | "by" | "for" | "with" | "about" | "into" | "onto" | "to" | "from" | "in" | "on" | "as"
        | "during" | "through"
        // Conjunctions and adverbs.
        | "and" | "or" | "but" | "nor" | "if" | "so" | "than" | "then" | "because" | "while" | "there" | "here"
        | "not" | "no" | "too" | "very" | "just" | "also"
    )
}

/// The word without its possessive or contracted ending. All that matters of "don't" or "won't" is the "not".
pub fn without_clitic(word: &str) -> &str {
    let mut word = word;
    // Twice, for "shouldn't've".
    for _ in 0..2 {
        let Some((head, ending)) = word.rsplit_once('\'') else { break };
        if ending.eq_ignore_ascii_case("t") && head.ends_with(['n', 'N']) {
            return "not";
        }
        if ["s", "re", "ve", "ll", "d", "m"].iter().any(|clitic| ending.eq_ignore_ascii_case(clitic)) {
            word = head;
        }
    }
    word
}

/// The plain form of a common irregular verb or plural, which no stemmer finds: "what did she buy" asks for "bought".
/// Forms that are often another word ("left", "rose", "bit") stay as they are.
#[rustfmt::skip]
pub fn regular(word: &str) -> &str {
    match word {
        "ate" | "eaten" => "eat",       "became" => "become",             "began" | "begun" => "begin",
        "bought" => "buy",              "broke" | "broken" => "break",    "brought" => "bring",
        "built" => "build",             "came" => "come",                 "caught" => "catch",
        "chose" | "chosen" => "choose", "dealt" => "deal",                "drank" | "drunk" => "drink",
        "drew" | "drawn" => "draw",     "drove" | "driven" => "drive",    "fell" | "fallen" => "fall",
        "felt" => "feel",               "flew" | "flown" => "fly",        "forgot" | "forgotten" => "forget",
        "fought" => "fight",            "found" => "find",                "froze" | "frozen" => "freeze",
        "gave" | "given" => "give",     "got" | "gotten" => "get",        "grew" | "grown" => "grow",
        "heard" => "hear",              "held" => "hold",                 "hid" | "hidden" => "hide",
        "kept" => "keep",               "knew" | "known" => "know",       "learnt" => "learn",
        "lent" => "lend",               "lost" => "lose",                 "made" => "make",
        "meant" => "mean",              "met" => "meet",                  "paid" => "pay",
        "ran" => "run",                 "rode" | "ridden" => "ride",      "said" => "say",
        "sang" | "sung" => "sing",      "saw" | "seen" => "see",          "sent" => "send",
        "shown" => "show",              "slept" => "sleep",               "sold" => "sell",
        "sought" => "seek",             "spent" => "spend",               "spoke" | "spoken" => "speak",
        "stole" | "stolen" => "steal",  "stood" => "stand",               "swam" | "swum" => "swim",
        "taught" => "teach",            "thought" => "think",             "threw" | "thrown" => "throw",
        "told" => "tell",               "took" | "taken" => "take",       "understood" => "understand",
        "woke" | "woken" => "wake",     "went" | "gone" | "goes" => "go", "won" => "win",
        "wore" | "worn" => "wear",      "wrote" | "written" => "write",
        "children" => "child",          "feet" => "foot",                 "men" => "man",
        "mice" => "mouse",              "teeth" => "tooth",               "women" => "woman",
        _ => word,
    }
}
