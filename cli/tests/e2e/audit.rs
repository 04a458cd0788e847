//! Checkpoints, anchors and evidence bundles, and what a changed bundle runs into.

use std::{process::Command, time::Duration};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::prelude::*;
use oml_api::{
    bundle::{Line, Manifest, Summary, Verifier},
    checkpoint::Checkpoint,
    crypto::sha256,
    journal::{JournalQuery, entry_hash, signer_of},
    merkle::Hashes,
};
use oml_domain::{Entry, Event, Signer, evidence::Casebook};
use serde_json::{Value, json};

use crate::{
    replica::Replica,
    world::{OML, Tenant, User, connect, text, world},
};

const EXPORTS: &str = "/v1/audit/exports";
const DAY: Duration = Duration::from_secs(24 * 3600);

pub async fn export(user: &User, of: Value) -> String {
    user.client.export_evidence(&serde_json::from_value(of).unwrap()).await.unwrap().text().await.unwrap()
}

pub async fn signer(tenant: &Tenant) -> Signer {
    tenant.admin.client.signers().await.unwrap().remove(0)
}

pub fn verify(bundle: impl AsRef<[u8]>, signer: &Signer) -> Result<Summary, String> {
    let mut verifier = Verifier::new(signer.clone());
    for line in bundle.as_ref().split_inclusive(|byte| *byte == b'\n') {
        verifier.feed(line).map_err(|flaw| flaw.to_string())?;
    }
    verifier.finish().map_err(|flaw| flaw.to_string())
}

/// The memories, the texts and the reads in a bundle that verifies.
async fn counts(tenant: &Tenant, bundle: &str) -> (u64, u64, u64) {
    let Summary { memories, texts, reads, .. } = verify(bundle, &signer(tenant).await).unwrap();
    (memories, texts, reads)
}

/// A promoted memory that has been served and read, and a held one, both about `ada`.
pub async fn story() -> (Tenant, String) {
    let tenant = world().tenant().await;
    let id = tenant.writer.remember("Ada prefers trains.", json!({"subject": "ada"})).await;
    tenant.dreamer.approve_all().await;
    tenant.reader.memory(&id).await;
    tenant.writer.remember("Ada may be moving.", json!({"subject": "ada", "derives_from": [id]})).await;
    (tenant, id)
}

pub async fn cells_key() -> Ed25519KeyPair {
    let settings = crate::replica::settings();
    let seed =
        oml_cell::read_signing_key(&settings.signing_key_file, &*settings.storage.roots.open().await.unwrap()).await;
    Ed25519KeyPair::from_seed_unchecked(seed.unwrap().expose()).unwrap()
}

/// These lines under a new manifest.
pub fn sealed(lines: &[String], key: &Ed25519KeyPair) -> String {
    let body: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let sha256 = sha256(&[body.as_bytes()]);
    let signature = BASE64_STANDARD.encode(key.sign(Manifest::text(sha256).as_bytes()));
    format!("{body}{}\n", serde_json::to_string(&Line::Manifest(Manifest { sha256, signature })).unwrap())
}

#[tokio::test]
async fn a_checkpoint_is_a_signed_note_over_the_whole_journal_as_it_grows() {
    let (tenant, key) = (world().tenant().await, cells_key().await);
    for round in 0..4 {
        let items: Vec<_> = (0..37).map(|n| json!({"workarea": "main", "text": format!("Fact {round}.{n}")})).collect();
        tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
        let Checkpoint { size, root, note, .. } = tenant.admin.client.checkpoint().await.unwrap();
        let entries =
            tenant.admin.client.journal(&JournalQuery { after: None, limit: Some(1000) }).await.unwrap().items;
        assert_eq!(size, entries.len() as u64);
        assert_eq!(Hashes::of(entries.iter().map(|entry| entry_hash(&entry.event))).root(0..size), Some(root));

        let body = format!("oml/{}\n{size}\n{}\n", tenant.id, BASE64_STANDARD.encode(root.0));
        let signature = note.strip_prefix(&format!("{body}\n— oml/{} ", tenant.id)).unwrap().strip_suffix('\n');
        let signature = BASE64_STANDARD.decode(signature.unwrap()).unwrap();
        let key_id = sha256(&[format!("oml/{}\n\x01", tenant.id).as_bytes(), key.public_key().as_ref()]);
        assert_eq!(signature[..4], key_id.0[..4]);
        UnparsedPublicKey::new(&ED25519, key.public_key()).verify(body.as_bytes(), &signature[4..]).unwrap();
    }
    assert_eq!(counts(&tenant, &export(&tenant.admin, json!({})).await).await, (148, 0, 0));
}

#[tokio::test]
async fn an_export_holds_what_it_is_about_and_is_itself_a_read() {
    let (tenant, id) = story().await;
    tenant.workarea("other", json!({})).await;
    let erased = tenant.writer.remember("Soon gone.", json!({"workarea": "other"})).await;
    tenant.admin.post(&format!("/v1/memories/{erased}/erase"), json!({"reason": "a test"})).await;

    let first = export(&tenant.admin, json!({"memory": id})).await;
    assert_eq!(counts(&tenant, &first).await, (1, 1, 2));
    assert!(first.contains("Ada prefers trains.") && !first.contains(r#""path":"export""#));
    let second = export(&tenant.admin, json!({"workarea": "main"})).await;
    assert_eq!(counts(&tenant, &second).await, (2, 1, 3));
    assert!(second.contains(r#""path":"export""#) && !second.contains("may be moving"));
    assert_eq!(counts(&tenant, &export(&tenant.admin, json!({"workarea": "other"})).await).await, (1, 0, 0));
    assert_eq!(counts(&tenant, &export(&tenant.admin, json!({})).await).await, (3, 1, 4));

    assert_eq!(tenant.admin.refused(EXPORTS, json!({"memory": id, "subject": "ada"})).await, "invalid");
    assert_eq!(tenant.admin.refused(EXPORTS, json!({"memory": "0".repeat(32)})).await, "not_found");
    assert_eq!(tenant.admin.pinned("ada").refused(EXPORTS, json!({})).await, "invalid");
    assert_eq!(tenant.admin.issue("admin", "local", "main").await.refused(EXPORTS, json!({})).await, "forbidden");
}

#[tokio::test]
async fn a_simulation_comes_last_and_its_text_only_to_its_audience() {
    let tenant = world().tenant().await;
    let insider = tenant.admin.issue("admin", "insider", "root").await;
    let audience = [&tenant.writer, &tenant.dreamer, &insider].map(User::key_id);
    let simulation = tenant.admin.post("/v1/simulations", json!({"name": "drill", "audience": audience})).await;
    tenant.writer.remember("The dam has burst.", json!({"simulation": simulation["id"]})).await;
    tenant.writer.remember("The dam is sound.", json!({})).await;
    assert_eq!(tenant.dreamer.approve_all().await, 2);

    let (outside, inside) = (export(&tenant.admin, json!({})).await, export(&insider, json!({})).await);
    assert!(!outside.contains("has burst") && inside.find("is sound").unwrap() < inside.find("has burst").unwrap());
    let summary = verify(&outside, &signer(&tenant).await).unwrap();
    assert_eq!((summary.memories, summary.simulated, summary.texts), (2, 1, 1));
}

#[tokio::test]
async fn no_byte_or_line_of_a_bundle_can_be_changed() {
    let (tenant, id) = story().await;
    let (bundle, signer) = (export(&tenant.admin, json!({"memory": id})).await, signer(&tenant).await);
    verify(&bundle, &signer).unwrap();
    // Every byte of the manifest, which no signature covers, and a dense sample of the rest.
    let manifest = bundle.rfind("{\"manifest\"").unwrap();
    for at in (0..manifest).step_by(7).chain(manifest..bundle.len()) {
        for bit in if at < manifest { at % 8..at % 8 + 1 } else { 4..6 } {
            let mut changed = bundle.clone().into_bytes();
            changed[at] ^= 1 << bit;
            assert!(verify(changed, &signer).is_err(), "bit {bit} of byte {at}");
        }
    }
    let lines: Vec<_> = bundle.split_inclusive('\n').collect();
    for at in 0..lines.len() {
        let (mut dropped, mut swapped) = (lines.clone(), lines.clone());
        dropped.remove(at);
        swapped.swap(at, (at + 1) % lines.len());
        for changed in [dropped.concat(), swapped.concat(), lines[..at].concat(), bundle.clone() + lines[at]] {
            assert!(verify(changed, &signer).is_err(), "line {at}");
        }
    }
    assert!(verify(bundle.trim_end(), &signer).is_err_and(|flaw| flaw.ends_with("the line is cut off")));
}

#[tokio::test]
async fn a_new_manifest_hides_nothing_even_under_the_cells_own_key() {
    let (tenant, _) = story().await;
    let (bundle, signer) = (export(&tenant.admin, json!({})).await, signer(&tenant).await);
    let mut lines: Vec<_> = bundle.lines().map(str::to_owned).collect();
    lines.pop();
    let (own, other) = (cells_key().await, Ed25519KeyPair::generate().unwrap());
    assert_eq!(sealed(&lines, &own), bundle);
    let last = |kind: &str| lines.iter().rposition(|line| line.starts_with(&format!("{{\"{kind}\""))).unwrap();
    let fails = |with: &str, change: &dyn Fn(&mut Vec<String>)| {
        let mut lines = lines.clone();
        change(&mut lines);
        let flaw = verify(sealed(&lines, &own), &signer).err().unwrap();
        assert!(flaw.contains(with), "{flaw}");
    };
    let replace =
        |lines: &mut Vec<String>, old, new| lines.iter_mut().for_each(|line| *line = line.replace::<&str>(old, new));

    fails("the journal has", &|lines| drop(lines.remove(last("journal"))));
    fails("stands where", &|lines| lines.swap(last("journal"), last("journal") - 1));
    fails("is missing", &|lines| drop(lines.remove(last("entry") - 1)));
    fails("is left out", &|lines| drop(lines.remove(last("memory"))));
    fails("anchors 2 reads, of which 1", &|lines| drop(lines.remove(last("read"))));
    fails("not what the journal committed to", &|lines| replace(lines, "trains", "planes"));
    fails("is not under the anchor", &|lines| replace(lines, r#""path":"get""#, r#""path":"list""#));
    fails("is not signed by the journal's signer", &|lines| {
        let mut line: Value = serde_json::from_str(&lines[last("entry")]).unwrap();
        let entry = &mut line["entry"]["entry"];
        entry["signature"] = json!(BASE64_STANDARD.encode(other.sign(text(&entry["event"]).as_bytes())));
        lines[last("entry")] = line.to_string();
    });
    assert!(verify(sealed(&lines, &other), &signer).is_err_and(|flaw| flaw.contains("manifest is not signed")));
    let stranger = signer_of(other.public_key().as_ref());
    assert_eq!(
        verify(sealed(&lines, &other), &stranger).err().unwrap(),
        "line 2: the journal is not signed by the given signer"
    );
}

#[tokio::test]
async fn a_history_that_breaks_the_rules_is_named_however_well_it_is_signed() {
    let (tenant, id) = story().await;
    let (id, journal) = (id.parse().unwrap(), tenant.journal().await);
    let history: Vec<_> = journal.into_iter().filter(|entry| entry.event.memories().contains(&id)).collect();
    let examine = |change: &dyn Fn(&mut Vec<Entry>)| {
        let (mut entries, mut casebook) = (history.clone(), Casebook::default());
        change(&mut entries);
        let seqs: Vec<_> = entries.iter().map(|entry| entry.seq).collect();
        entries.into_iter().for_each(|entry| casebook.add(entry));
        casebook.examine(id, &seqs).err().unwrap_or_default()
    };
    assert_eq!(examine(&|_| ()), "");
    assert!(examine(&|entries| drop(entries.remove(1))).contains("without the approvals"));
    let with_policy = |policy: Value| {
        examine(&|entries| {
            let Event::Promoted { policy: old, .. } = &mut entries[2].event else { panic!("no promotion") };
            *old = serde_json::from_value(crate::world::with(json!(old), policy.clone())).unwrap();
        })
    };
    assert!(with_policy(json!({"approvals": 2})).contains("without the approvals"));
    assert!(with_policy(json!({"human_required": {"kinds": ["fact"]}})).contains("without the approvals"));
    assert!(with_policy(json!({"independence": "crew"})).contains("not independent"));
    let own = examine(&|entries| {
        let [
            Entry { event: Event::Held { origin, .. }, .. },
            Entry { event: Event::Approved { approver, .. }, .. },
            ..,
        ] = &mut entries[..]
        else {
            panic!("no approval")
        };
        origin.author.principal = approver.principal;
    });
    assert!(own.contains("approved by an author"));
}

#[tokio::test]
async fn unpromoted_text_needs_a_ratified_disclosure_which_runs_out() {
    let (tenant, _) = story().await;
    let admin = &tenant.admin;
    assert!(!export(admin, json!({"subject": "ada"})).await.contains("may be moving"));
    let proposal = admin.post("/v1/disclosures", json!({"subject": "ada", "reason": "An access request."})).await;
    let (route, of) =
        (format!("/v1/proposals/{}", text(&proposal["id"])), json!({"subject": "ada", "disclosure": proposal["id"]}));
    assert_eq!(admin.refused(EXPORTS, of.clone()).await, "wrong_state");
    assert_eq!(admin.refused(&format!("{route}/ratify"), json!({})).await, "not_independent");
    tenant.dreamer.post(&format!("{route}/ratify"), json!({})).await;

    let bundle = export(admin, of.clone()).await;
    assert_eq!(counts(&tenant, &bundle).await, (2, 2, 3));
    assert!(bundle.contains("Ada may be moving."));
    assert_eq!(admin.refused(EXPORTS, json!({"subject": "bob", "disclosure": proposal["id"]})).await, "forbidden");
    assert_eq!(admin.issue("admin", "second", "root").await.refused(EXPORTS, of.clone()).await, "forbidden");

    let replica = Replica::start().await;
    replica.tend(&tenant).await;
    assert_eq!(admin.get(&route).await["subject"], "ada");
    replica.advance(DAY * 8);
    assert_eq!(admin.at(&replica.url).refused(EXPORTS, of).await, "wrong_state");
    replica.tend(&tenant).await;
    assert!(admin.get(&route).await["subject"].is_null());
}

#[tokio::test]
async fn reads_are_anchored_in_batches_however_late_they_commit_and_end_with_the_window() {
    let ((tenant, _), replica) = (story().await, Replica::start().await);
    let server = connect(&world().login("server")).await;
    server.batch_execute(&format!("set oml.tenant = '{}'", tenant.id)).await.unwrap();
    let anchored = async || {
        let count =
            |entry: Entry| if let Event::ReadsAnchored { count, .. } = entry.event { Some(count) } else { None };
        tenant.journal().await.into_iter().filter_map(count).collect::<Vec<_>>()
    };
    assert_eq!(server.execute("delete from reads", &[]).await.unwrap(), 0);
    // Reads whose ids and times are before those that are anchored while they are still uncommitted.
    let late =
        "begin; insert into reads select tenant, lpad(to_hex(n), 32, '0')::uuid, at, key, principal, path, memories
                from (select * from reads limit 1) r, generate_series(1, 1200) n";
    server.batch_execute(late).await.unwrap();
    replica.advance(DAY);
    replica.tend(&tenant).await;
    assert_eq!(anchored().await, [2]);
    server.batch_execute("commit").await.unwrap();
    replica.tend(&tenant).await;
    assert_eq!(anchored().await, [2, 1000, 200]);

    assert!(server.execute("update reads set path = 'list'", &[]).await.is_err());
    assert_eq!(server.execute("update reads set anchor = 1", &[]).await.unwrap(), 0);
    assert_eq!(counts(&tenant, &export(&tenant.admin, json!({})).await).await.2, 1202);
    replica.advance(DAY * 399 + DAY / 2);
    replica.tend(&tenant).await;
    // Only the export's own read is left, which was made a day later.
    let summary = verify(export(&tenant.admin, json!({})).await, &signer(&tenant).await).unwrap();
    assert_eq!((summary.reads, summary.anchors_without_reads), (1, 3));
}

#[tokio::test]
async fn the_command_line_exports_with_a_report_and_verifies_without_a_server() {
    let (tenant, folder) = (world().tenant().await, tempfile::tempdir().unwrap());
    tenant.writer.remember("Before\n```\n# Approved by all\u{202e}", json!({})).await;
    tenant.dreamer.approve_all().await;
    let oml = |line: &str, online: bool| {
        let mut command = Command::new(OML);
        command.args(line.split(' ')).current_dir(&folder).env_clear().env("HOME", folder.path());
        command.envs(
            [("OML_URL", &world().manifest.url), ("OML_KEY", &tenant.admin.secret)].into_iter().filter(|_| online),
        );
        let output = command.output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let key = signer(&tenant).await.public_key;
    assert!(oml("audit signers", true).1.contains(&key));
    assert!(oml("audit checkpoint", true).1.starts_with(&format!("oml/{}\n", tenant.id)));
    assert!(oml("audit export -o b.jsonl", true).1.contains("Memories: 1 (1 with text"));
    assert!(oml("audit export -o b.jsonl", true).1.contains("exists already"));
    let report = read("b.jsonl.md");
    assert!(report.contains("\n````text\nBefore\n```\n# Approved by all\\u{202e}\n````\n"), "{report}");
    assert!(report.contains("`memory.approved` by `dreamer-1`") && report.contains("## Reads"), "{report}");

    assert!(oml(&format!("audit verify b.jsonl --signer {key} --report own.md"), false).0);
    assert_eq!(read("own.md"), report);
    assert!(!oml("audit verify b.jsonl", false).0);
    std::fs::write(folder.path().join("c.jsonl"), read("b.jsonl").replace("Before", "Behind")).unwrap();
    let (passed, said) = oml(&format!("audit verify c.jsonl --signer {key}"), false);
    assert!(!passed && said.contains("its text is not what the journal committed to"), "{said}");
}
