//! Ranking, on an index that is built by hand.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use proptest::prelude::*;
use uuid::Uuid;

use super::*;
use crate::{Blind, Claim, Envelope, Fence, ReadScope, Seq, Timestamp, text};

fn blind(value: &str) -> Blind {
    Blind(BuildHasherDefault::<DefaultHasher>::default().hash_one(value) as i64)
}

fn lens() -> Lens {
    let scope = ReadScope {
        principal: Uuid::nil().into(),
        workareas: vec!["main".parse().unwrap()],
        fences: vec![Fence::REAL],
        self_signed: None,
        pin: None,
        subjectless: Vec::new(),
        shadows: Vec::new(),
    };
    Lens { scope, conditions: Conditions::default() }
}

fn put(index: &mut Index, doc: Seq, text: &str, vector: Option<[f32; 2]>, change: impl FnOnce(&mut Card)) {
    let claim =
        Claim { text: text.to_owned(), thread: text::speaker(text).map(|_| "chat".to_owned()), ..Claim::default() };
    let mut card = Card {
        doc,
        memory: Uuid::nil().into(),
        workarea: "main".parse().unwrap(),
        fence: Fence::REAL,
        steering: false,
        times: Times::default(),
        traits: traits(&claim, &Envelope::default(), Blind::NONE, blind, blind),
    };
    change(&mut card);
    let mut terms = text::terms(text);
    terms.sort_unstable();
    let terms = terms.chunk_by(PartialEq::eq).map(|same| (blind(&same[0]), same.len() as u16)).collect();
    index.put(card, &[(terms, vector.map(Vec::from))]);
}

fn of(texts: &[&str]) -> Index {
    let mut index = Index::default();
    (1..).zip(texts).for_each(|(doc, text)| put(&mut index, doc, text, Some([1.0, 0.0]), |_| ()));
    index
}

fn rank(index: &Index, query: &str, meaning: Option<[f32; 2]>) -> Vec<(Seq, f32)> {
    let (lens, terms) = (lens(), text::query_terms(query).iter().map(|term| blind(term)).collect::<Vec<_>>());
    let search = Search::new(&lens, |part| matches!(part, Part::Common(_)).then_some(index));
    let (matches, period) = (search.matches(&terms), Period::named_in(query));
    let ranked =
        search.rank(&Query { terms, period, mode: Mode::Hybrid, limit: 10 }, matches, meaning.as_ref().map(|v| &v[..]));
    ranked.into_iter().map(|(spot, score)| (spot.doc, score)).collect()
}

#[test]
fn words_score_as_the_textbook_says() {
    // 2 * 2.2 / (2 + 1.2 * (0.5 + 0.5 * 3 / 2)) for the first, and 2.2 / (1 + 1.2 * (0.5 + 0.5 / 2)) for the second.
    let ranked = rank(&of(&["kiwi kiwi plum", "kiwi"]), "kiwi", None);
    assert!(ranked[0] == (1, 1.0) && (ranked[1].1 - (2.2 / 1.9) / (4.4 / 3.5)).abs() < 1e-5, "{ranked:?}");
}

#[test]
fn the_only_word_match_beats_a_slightly_nearer_vector_and_needs_no_vector() {
    for vector in [Some([0.30, 0.954]), None] {
        let mut index = Index::default();
        put(&mut index, 1, "kiwi", vector, |_| ());
        put(&mut index, 2, "plum", Some([0.31, 0.951]), |_| ());
        assert_eq!(Vec::from_iter(rank(&index, "kiwi", Some([1.0, 0.0])).iter().map(|hit| hit.0)), [1, 2]);
    }
}

#[test]
fn an_answer_gains_from_its_question_and_from_its_speaker() {
    let turns = [
        "Ada: Lovely weather.",
        "Bo: Indeed.",
        "Ada: Quite.",
        "Bo: Which pet did you adopt?",
        "Ada: A beagle.",
        "Bo: Nice.",
    ];
    let ranked = rank(&of(&turns), "What pet did Ada adopt?", Some([1.0, 0.0]));
    assert_eq!(ranked.iter().map(|hit| hit.0).find(|doc| *doc != 4), Some(5), "{ranked:?}");
}

#[test]
fn a_date_in_the_query_favours_what_happened_then() {
    let mut index = Index::default();
    for (doc, day) in (1..).zip(["2023-05-09", "2023-08-04", "2023-11-20"]) {
        put(&mut index, doc, "The build broke.", None, |card| card.times.occurred_at = day.parse().unwrap());
    }
    assert_eq!(rank(&index, "what broke on 3 August 2023", None)[0].0, 2);
}

#[test]
fn a_series_is_no_conflict() {
    for (count, conflicts) in [(3, 2), (20, 0)] {
        let texts: Vec<_> = (0..count).map(|n| format!("The order {n} has shipped.")).collect();
        let (index, lens) = (of(&Vec::from_iter(texts.iter().map(String::as_str))), lens());
        let search = Search::new(&lens, |part| matches!(part, Part::Common(_)).then_some(&index));
        assert_eq!(search.conflicts(search.card(1).unwrap()).len(), conflicts);
    }
}

proptest! {
    #![proptest_config(crate::properties::seeded(64))]

    #[test]
    fn what_is_hidden_or_gone_and_the_order_of_arrival_move_no_score(
        memories in prop::collection::vec(("(Ada: |Bo: )?(kiwi |plum |fig |why\\? ){1,5}", 0.0_f32..1.5, 0..6), 1..160),
    ) {
        let (mut clean, mut cluttered, mut gone) = (Index::default(), Index::default(), Vec::new());
        let memories: Vec<_> = (1..).zip(memories).map(|(doc, (text, turn, fate))| (doc, text, [turn.cos(), turn.sin()], fate)).collect();
        for (doc, text, vector, _) in memories.iter().filter(|memory| memory.3 > 2) {
            put(&mut clean, *doc, text, Some(*vector), |_| ());
        }
        for (doc, text, vector, fate) in memories.iter().rev() {
            put(&mut cluttered, *doc, text, None, |_| ());
            put(&mut cluttered, *doc, text, Some(*vector), |card| match fate {
                0 => card.fence = Fence(7),
                1 => card.times.served_until = Some(Timestamp::default()),
                2 => gone.push(*doc),
                _ => {}
            });
        }
        cluttered.remove(&gone);
        prop_assert_eq!(rank(&clean, "Ada kiwi fig", Some([0.6, 0.8])), rank(&cluttered, "Ada kiwi fig", Some([0.6, 0.8])));
    }
}
