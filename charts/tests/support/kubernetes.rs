//! A Kubernetes with no node: etcd, the API server and the workloads' controllers. Pods are admitted, and never run.

use std::{fs, path::PathBuf};

use anyhow::{Result, ensure};
use oml_local::Software;
use oml_testkit::{Daemon, Port, command, http};
use reqwest::{Certificate, Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{manifest::list, pki::Authority};

const KUBERNETES: Software = Software {
    title: "the Kubernetes API server and etcd",
    prefix: "kubernetes",
    packages: &["kubernetes-server 1.34.*", "etcd"],
    program: "kube-apiserver",
};
const TOKEN: &str = "the-administrator";

pub struct Kubernetes {
    daemons: Vec<Daemon>,
    folder: TempDir,
    ports: [Port; 3],
    client: Client,
}

impl Kubernetes {
    pub async fn start() -> Result<Self> {
        let (programs, authority) = (KUBERNETES.programs().await?, Authority::new()?);
        let trusted = [Certificate::from_pem(authority.pem().as_bytes())?];
        let client = Client::builder().no_proxy().tls_certs_only(trusted).build()?;
        let ports = [Port::new()?, Port::new()?, Port::new()?];
        let mut it = Self { daemons: Vec::new(), folder: TempDir::new()?, ports, client };
        it.write_files(&authority)?;
        let run = |program: &str, line: &str| {
            let mut server = command(&programs.join(program), it.folder.path());
            Daemon::start(server.args(line.split_whitespace()), it.folder.path().join(format!("{program}.log")))
        };

        let (api, store, peer) = (it.ports[0].address.port(), it.ports[1].url(), it.ports[2].url());
        let line = format!(
            "--listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peer}
             --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        );
        let mut etcd = run("etcd", &line)?;
        etcd.answers(http()?.get(format!("{store}/health"))).await?;
        let line = format!(
            "--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api}
             --endpoint-reconciler-type=none --tls-cert-file=tls.crt --tls-private-key-file=tls.key
             --token-auth-file=tokens --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16
             --service-account-issuer=tests --service-account-key-file=tls.crt
             --service-account-signing-key-file=tls.key"
        );
        let mut server = run("kube-apiserver", &line)?;
        server.answers(it.request(Method::GET, "/readyz")).await?;
        let line = "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
                    --controllers=deployment,replicaset,statefulset,job,garbagecollector";
        it.daemons = vec![run("kube-controller-manager", line)?, server, etcd];
        Ok(it)
    }

    fn write_files(&self, authority: &Authority) -> Result<()> {
        let issued = authority.issue_for_loopback()?;
        let cluster = json!({"server": self.url(), "certificate-authority": "ca.crt"});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "tests",
            "clusters": [{"name": "tests", "cluster": cluster}],
            "users": [{"name": "tests", "user": {"token": TOKEN}}],
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
        });
        for (file, content) in [
            ("ca.crt", authority.pem()),
            ("tls.crt", issued.certificate),
            ("tls.key", issued.key),
            ("tokens", format!("{TOKEN},tests,tests,system:masters")),
            ("kubeconfig", config.to_string()),
        ] {
            fs::write(self.folder.path().join(file), content)?;
        }
        Ok(())
    }

    fn url(&self) -> String {
        format!("https://{}", self.ports[0].address)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, self.url() + path).bearer_auth(TOKEN)
    }

    async fn send(request: RequestBuilder) -> Result<Value> {
        let response = request.send().await?;
        let (status, body) = (response.status(), response.json::<Value>().await?);
        ensure!(status.is_success(), "{status}: {}", body["message"]);
        Ok(body)
    }

    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(list(&Self::send(self.request(Method::GET, path)).await?["items"]).to_vec())
    }

    pub async fn create(&self, path: &str, object: &Value) -> Result<Value> {
        Self::send(self.request(Method::POST, path).json(object)).await
    }

    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        let request = self.request(Method::PATCH, path).header("content-type", "application/merge-patch+json");
        Self::send(request.body(patch.to_string())).await
    }

    /// Defines a kind of an operator's. It takes any fields.
    pub async fn define(&self, group: &str, kind: &str) -> Result<Value> {
        let plural = kind.to_lowercase() + "s";
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        let definition = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec});
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition).await
    }
}
