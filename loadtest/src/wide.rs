//! Every other feature, at its usual size and at ten times that, through HTTP, MCP and the command line.

use std::{path::Path, process::Stdio};

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt, stream};
use oml_api::{
    Client,
    attachments::{Cited, Via},
    brief::NewBrief,
    erasures::NewErasure,
    graph::NewTrace,
    memories::{AreaPage, NewMemory},
    recall::Recall,
    reviews::NextReviews,
    workareas::NewWorkarea,
};
use oml_domain::{recall::Mode, review::Decision};
use serde_json::{Value, json};

use crate::{
    corpus::Corpus,
    dev::Dev,
    tenant::Tenant,
    timing::{measure, once},
};

const CALLS: usize = 30;

async fn tool(client: &Client, name: &str, arguments: Value) -> anyhow::Result<()> {
    let request = client.request("POST".parse()?, "/mcp").header("accept", "application/json, text/event-stream");
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
    let answer: Value = request.header("mcp-protocol-version", "2025-06-18").json(&call).send().await?.json().await?;
    ensure!(answer["result"]["structuredContent"].is_object(), "{name}: {answer}");
    Ok(())
}

pub async fn run(dev: &Dev, program: &Path, corpus: &mut Corpus) -> anyhow::Result<()> {
    for times in [1, 10] {
        let (tenant, folder) = (Tenant::create(&dev.operator).await?, tempfile::tempdir()?);
        let oml = async |key: usize, line: &str| {
            let mut command = tokio::process::Command::new(program);
            command
                .args(line.split(' '))
                .env("OML_URL", &dev.url)
                .env("OML_KEY", &tenant.secrets[key])
                .current_dir(folder.path());
            let output = command.stdin(Stdio::null()).output().await?;
            ensure!(output.status.success(), "oml {line}: {}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        };
        let (writer, count) = (&tenant.writer, 1000 * times);
        let id = tenant.load(corpus.claims(count), Some(dev)).await?[0];
        let (what, query) =
            (|act: &str| format!("{count} memories: {act}"), tenant.writer.memory(id).await?.claim.text);
        let (brief, all) = (NewBrief::default(), AreaPage::default());
        measure(&what("HTTP recall"), 1, (0..CALLS).map(|_| tenant.recall(query.clone(), Mode::Hybrid))).await?;
        measure(&what("MCP recall"), 1, (0..CALLS).map(|_| tool(writer, "recall", json!({"query": query})))).await?;
        let line = format!("recall {query}");
        measure(&what("CLI recall"), 1, (0..CALLS).map(|_| oml(1, &line))).await?;
        measure(
            &what("MCP remember"),
            1,
            (0..CALLS).map(|_| tool(writer, "remember", json!({"text": corpus.claim()}))),
        )
        .await?;
        measure(&what("MCP get"), 1, (0..CALLS).map(|_| tool(writer, "get", json!({"id": id})))).await?;
        measure(&what("HTTP brief"), 1, (0..CALLS).map(|_| writer.brief(&brief))).await?;
        once(&what("HTTP conflicts"), writer.conflicts(&all)).await?;
        for (key, line) in [
            (1, "wiki export w"),
            (1, "wiki import w"),
            (0, "export -w main"),
            (1, "import main.zip"),
            (0, "audit export"),
        ] {
            once(&what(&format!("CLI {line}")), oml(key, line)).await?;
        }
        let verify = format!("audit verify evidence.jsonl --signer {}", tenant.admin.signers().await?[0].public_key);
        once(&what("CLI audit verify"), oml(0, &verify)).await?;
        std::fs::create_dir(folder.path().join("notes"))?;
        for number in 0..20 * times {
            std::fs::write(
                folder.path().join(format!("notes/{number}.md")),
                Vec::from_iter((0..100).map(|_| corpus.claim())).join(".\n\n"),
            )?;
        }
        for act in ["CLI import", "CLI import again"] {
            once(&format!("{} documents: {act}", 20 * times), oml(1, "import notes")).await?;
        }
        let rows = Vec::from_iter((0..count).map(|n| format!("{},user-{}\n", corpus.claim(), n / 15)));
        std::fs::write(folder.path().join("rows.csv"), format!("text,subject\n{}", rows.concat()))?;
        let records = (0..count).map(|n| json!({"id": n.to_string(), "memory": corpus.claim(), "user_id": "user-0"}));
        std::fs::write(folder.path().join("mem0.json"), json!({"results": Vec::from_iter(records)}).to_string())?;
        for line in ["import rows.csv", "import mem0.json"] {
            once(&what(&format!("CLI {line}")), oml(1, line)).await?;
        }
        let everything =
            NewErasure { workarea: Some("main".parse()?), reason: "A benchmark.".to_owned(), ..NewErasure::default() };
        once(&what("HTTP erasure, with the imported"), tenant.admin.erase_all(&everything)).await?;

        lineage(&Tenant::create(&dev.operator).await?, corpus, 100 * times).await?;
        attachment(dev, corpus, 6 * times).await?;
        workareas(dev, corpus, count).await?;
    }
    Ok(())
}

async fn lineage(tenant: &Tenant, corpus: &mut Corpus, depth: usize) -> anyhow::Result<()> {
    let mut last = None;
    for _ in 0..depth {
        last = Some(
            tenant
                .writer
                .remember(&NewMemory {
                    text: corpus.claim(),
                    derives_from: Vec::from_iter(last),
                    ..NewMemory::default()
                })
                .await?
                .id,
        );
    }
    once(&format!("lineage {depth} deep: HTTP review of all"), tenant.review_all()).await?;
    once(
        &format!("lineage {depth} deep: HTTP trace"),
        tenant.writer.trace(&NewTrace { id: last, depth: Some(6), ..NewTrace::default() }),
    )
    .await?;
    Ok(())
}

async fn attachment(dev: &Dev, corpus: &mut Corpus, mebibytes: usize) -> anyhow::Result<()> {
    let (tenant, mut text, what) = (Tenant::create(&dev.operator).await?, String::new(), |act| {
        format!("a text file of {mebibytes} MiB: HTTP {act}")
    });
    while text.len() < mebibytes << 20 {
        text += &(corpus.claim() + ".\n");
    }
    let query = text[..60].to_owned();
    let digest = once(&what("upload"), tenant.writer.upload("text/plain", text)).await?.digest;
    let attachments = vec![Cited { digest, name: "a.txt".to_owned() }];
    tenant.writer.remember(&NewMemory { text: "A file.".to_owned(), attachments, ..NewMemory::default() }).await?;
    let serve = tenant.dreamer.next_reviews(&NextReviews::default()).await?.remove(0);
    once(&what("download"), async {
        anyhow::Ok(tenant.dreamer.download(Via::Serve(serve.serve_id), digest).await?.bytes().await?)
    })
    .await?;
    once(&what("approval"), tenant.dreamer.verdict(serve.verdict(Decision::Approve, None))).await?;
    dev.make_up_vectors(tenant.id).await?;
    Ok(measure(&what("recall"), 1, (0..CALLS).map(|_| tenant.recall(query.clone(), Mode::Hybrid))).await?)
}

async fn workareas(dev: &Dev, corpus: &mut Corpus, count: usize) -> anyhow::Result<()> {
    let (tenant, what) = (Tenant::create(&dev.operator).await?, |act| format!("{count} workareas: HTTP {act}"));
    let names = (0..count).map(|number| format!("w{number}").parse()).collect::<Result<Vec<_>, _>>()?;
    let create =
        async |name| tenant.admin.create_workarea(&NewWorkarea::new(name, "main".parse().ok())).await.map(drop);
    once(&what("creation of all"), stream::iter(names.clone()).map(create).buffer_unordered(16).try_collect::<()>())
        .await?;
    let claims =
        corpus.claims(count).zip(&names).map(|(claim, name)| NewMemory { workarea: Some(name.clone()), ..claim });
    let query = tenant.writer.memory(tenant.load(claims, Some(dev)).await?[0]).await?.claim.text;
    for (act, workarea) in [("recall in one", names.first().cloned()), ("recall in all", None)] {
        let request = Recall { query: query.clone(), workarea, ..Recall::default() };
        measure(&what(act), 1, (0..CALLS).map(|_| tenant.writer.recall(&request))).await?;
    }
    Ok(())
}
