//! Runs a rendered container as a process. Its command, variables and files are the chart's, with paths, hosts and
//! ports translated. One that would then still name anything but its own volumes and loopback is not started.

use std::{collections::BTreeMap, fs, net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use oml_testkit::{Daemon, MINIO, Port, command, http, output};
use serde_json::Value;
use tokio::process::Command;

use super::{
    helm::NAMESPACE,
    manifest::{Workload, has_labels, list, name, of_kind, text, workloads},
    process::built,
};

/// Where the image has them.
pub const MODELS: &str = "/usr/share/oml/models";
const SYSTEM_ROOTS: &str = "/etc/ssl/certs";

pub struct Pod<'a> {
    pub name: String,
    pub workload: Workload<'a>,
    /// By the number that the container declares.
    ports: BTreeMap<u64, Port>,
}

impl Pod<'_> {
    pub fn address(&self, port: &Value) -> Result<SocketAddr> {
        let found = self.workload.port(port).and_then(|number| self.ports.get(&number));
        Ok(found.with_context(|| format!("{} has no port {port}", self.name))?.address)
    }
}

pub struct Node<'a> {
    folder: PathBuf,
    objects: &'a [Value],
    /// Every replica of a StatefulSet, and one of anything else.
    pub pods: Vec<Pod<'a>>,
    /// What each `HOST:PORT` of the cluster is here.
    pub addresses: BTreeMap<String, SocketAddr>,
}

impl<'a> Node<'a> {
    pub async fn new(folder: PathBuf, objects: &'a [Value]) -> Result<Self> {
        let mut node = Self { folder, objects, pods: Vec::new(), addresses: BTreeMap::new() };
        for workload in workloads(objects) {
            let Workload { object, .. } = workload;
            let replicas = object["spec"]["replicas"].as_u64().filter(|_| object["kind"] == "StatefulSet");
            for ordinal in 0..replicas.unwrap_or(1) {
                let numbers = list(&workload.main()["ports"]).iter().filter_map(|port| port["containerPort"].as_u64());
                let ports = numbers.map(|number| Ok((number, Port::new()?))).collect::<Result<_>>()?;
                node.pods.push(Pod { name: format!("{}-{ordinal}", name(object)), workload, ports });
            }
        }
        for service in of_kind(objects, "Service") {
            node.publish(service)?;
        }
        // With the caller's environment, by which it finds its cache.
        output(Command::new(built("oml")?).arg("models").arg(node.folder.join("models"))).await?;
        Ok(node)
    }

    /// Enters a Service's names, as DNS would have them. With TLS, only those that the release's certificate has.
    fn publish(&mut self, service: &Value) -> Result<()> {
        let (spec, host) = (&service["spec"], format!("{}.{NAMESPACE}.svc", name(service)));
        let certificate =
            of_kind(self.objects, "Certificate").find(|it| has_labels(&it["metadata"]["labels"], &spec["selector"]));
        for pod in self.pods.iter().filter(|pod| has_labels(pod.workload.labels, &spec["selector"])) {
            let has_own = spec["clusterIP"] == "None" && pod.workload.object["spec"]["serviceName"] == name(service);
            let (called, certified) = if has_own {
                (format!("{}.{host}", pod.name), format!("*.{host}"))
            } else {
                (host.clone(), host.clone())
            };
            if certificate.is_some_and(|it| !list(&it["spec"]["dnsNames"]).iter().any(|name| *name == certified)) {
                continue;
            }
            for port in list(&spec["ports"]).iter().filter(|port| pod.workload.port(&port["targetPort"]).is_some()) {
                self.addresses.insert(format!("{called}:{}", port["port"]), pod.address(&port["targetPort"])?);
            }
        }
        Ok(())
    }

    pub fn pod(&self, component: &str) -> Result<&Pod<'a>> {
        self.pods.iter().find(|pod| pod.workload.component() == component).with_context(|| format!("no {component}"))
    }

    /// The keys of a Secret or a ConfigMap, with their values.
    pub fn data(&self, kind: &str, wanted: &str) -> Result<BTreeMap<String, String>> {
        let object = of_kind(self.objects, kind).find(|object| name(object) == wanted);
        let data = object.and_then(|object| object["data"].as_object());
        let entry = |(key, value): (&String, &Value)| {
            let bytes = if kind == "Secret" { BASE64_STANDARD.decode(text(value))? } else { text(value).into() };
            Ok((key.clone(), String::from_utf8(bytes)?))
        };
        data.with_context(|| format!("there is no {kind} {wanted}"))?.iter().map(entry).collect()
    }

    pub fn resolve(&self, value: &str) -> Result<String> {
        let resolved = (self.addresses.iter())
            .fold(value.to_owned(), |value, (known, here)| value.replace(known, &here.to_string()));
        let is_aws = resolved.contains("s3://") || resolved.contains("aws-kms:");
        ensure!(!is_aws || resolved.contains("?endpoint="), "{value} would call AWS");
        for rest in resolved.replace("s3://", "").split("://").skip(1) {
            let host = rest.split(['/', ',']).next().and_then(|authority| authority.rsplit('@').next());
            ensure!(host.is_some_and(|host| host.starts_with("127.0.0.1:")), "nothing here answers to {value}");
        }
        Ok(resolved)
    }

    fn translate(&self, pod: &Pod, container: &Value, value: &str) -> Result<String> {
        if let Some(port) = value.strip_prefix("0.0.0.0:") {
            return Ok(pod.address(&port.parse::<u64>()?.into())?.to_string());
        }
        ensure!(!value.starts_with("[::]"), "{value} is not loopback");
        let (root, mounts) = (self.folder.join(&pod.name), list(&container["volumeMounts"]));
        let part = |part: &str| {
            if !part.starts_with('/') || part.starts_with("//") || part.starts_with(SYSTEM_ROOTS) {
                Ok(part.to_owned())
            } else if let Some(model) = part.strip_prefix(MODELS) {
                Ok(format!("{}/models{model}", self.folder.display()))
            } else if mounts.iter().any(|mount| part.starts_with(text(&mount["mountPath"]))) {
                Ok(format!("{}{part}", root.display()))
            } else {
                bail!("{}: {part} is in no volume", pod.name)
            }
        };
        self.resolve(value)?.split_inclusive([':', ',']).map(part).collect()
    }

    fn mount(&self, pod: &Pod, mount: &Value) -> Result<()> {
        let folder = self.folder.join(&pod.name).join(text(&mount["mountPath"]).trim_start_matches('/'));
        fs::create_dir_all(&folder)?;
        let volume = list(&pod.workload.pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
        let source = |pointer| volume?.pointer(pointer)?.as_str();
        for (kind, name) in [("Secret", source("/secret/secretName")), ("ConfigMap", source("/configMap/name"))] {
            for (file, content) in name.map(|name| self.data(kind, name)).transpose()?.unwrap_or_default() {
                fs::write(folder.join(file), content)?;
            }
        }
        Ok(())
    }

    async fn command(&self, pod: &Pod<'_>, container: &Value) -> Result<Command> {
        list(&container["volumeMounts"]).iter().try_for_each(|mount| self.mount(pod, mount))?;
        let mut words = list(&container["command"]).iter().chain(list(&container["args"])).map(text);
        let program = match words.next().context("a container has no command")? {
            "minio" => MINIO.programs().await?.join("minio"),
            "mkdir" => "/bin/mkdir".into(),
            ours => built(ours)?,
        };
        let root = self.folder.join(&pod.name);
        let mut command = command(&program, &root);
        command.env("TMPDIR", root.join("tmp"));
        for word in words {
            command.arg(self.translate(pod, container, word)?);
        }
        for variable in list(&container["env"]) {
            let from = &variable["valueFrom"]["secretKeyRef"];
            let value = match variable["value"].as_str() {
                Some(value) => Some(self.translate(pod, container, value)?),
                // A key in base64 can look like a path.
                None => {
                    let mut secret = self.data("Secret", text(&from["name"]))?;
                    secret.remove(text(&from["key"])).map(|value| self.resolve(&value)).transpose()?
                }
            };
            ensure!(value.is_some() || from["optional"] == true, "{} finds no {from}", pod.name);
            command.envs(value.map(|value| (text(&variable["name"]), value)));
        }
        Ok(command)
    }

    /// A job's main container, for the caller to run.
    pub async fn job(&self, component: &str) -> Result<Command> {
        let pod = self.pod(component)?;
        self.command(pod, pod.workload.main()).await
    }

    /// Starts the pods of these components together, and waits until each passes its probes. Gives them by name.
    pub async fn start(&self, components: &[&str]) -> Result<BTreeMap<String, Daemon>> {
        let mut started = Vec::new();
        for pod in self.pods.iter().filter(|pod| components.contains(&pod.workload.component())) {
            for container in list(&pod.workload.pod["initContainers"]) {
                output(&mut self.command(pod, container).await?).await?;
            }
            let mut command = self.command(pod, pod.workload.main()).await?;
            started.push((pod, Daemon::start(&mut command, self.folder.join(format!("{}.log", pod.name)))?));
        }
        let http = http()?;
        for (pod, daemon) in &mut started {
            for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
                let get = &pod.workload.main()[probe]["httpGet"];
                daemon
                    .answers(http.get(format!("http://{}{}", pod.address(&get["port"])?, text(&get["path"]))))
                    .await?;
            }
        }
        Ok(started.into_iter().map(|(pod, daemon)| (pod.name.clone(), daemon)).collect())
    }
}
