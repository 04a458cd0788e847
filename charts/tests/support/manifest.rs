//! Reading Kubernetes objects. What is absent reads as empty.

use serde_json::Value;

pub const COMPONENT: &str = "app.kubernetes.io/component";

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

/// Whether `labels` has all of `wanted`.
pub fn has_labels(labels: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
}

/// Whether a label selector takes what has `labels`.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |rule: &Value| rule["operator"] == "In" && list(&rule["values"]).contains(&labels[text(&rule["key"])]);
    has_labels(labels, &selector["matchLabels"]) && list(&selector["matchExpressions"]).iter().all(holds)
}

/// An object that makes pods.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub object: &'a Value,
    pub labels: &'a Value,
    pub pod: &'a Value,
}

pub fn workloads(objects: &[Value]) -> impl Iterator<Item = Workload<'_>> {
    objects.iter().filter_map(|object| {
        let template = object.pointer("/spec/template").or(object.pointer("/spec/jobTemplate/spec/template"))?;
        Some(Workload { object, labels: &template["metadata"]["labels"], pod: &template["spec"] })
    })
}

impl<'a> Workload<'a> {
    pub fn component(self) -> &'a str {
        text(&self.labels[COMPONENT])
    }

    pub fn is_job(self) -> bool {
        text(&self.object["kind"]).ends_with("Job")
    }

    /// The PostgreSQL or the MinIO of a one-machine cell.
    pub fn is_store(self) -> bool {
        ["postgres", "minio"].contains(&self.component())
    }

    pub fn main(self) -> &'a Value {
        &self.pod["containers"][0]
    }

    /// In the order in which they start.
    pub fn containers(self) -> impl Iterator<Item = &'a Value> {
        list(&self.pod["initContainers"]).iter().chain(list(&self.pod["containers"]))
    }

    pub fn setting(self, variable: &str) -> Option<&'a str> {
        list(&self.main()["env"]).iter().find(|entry| entry["name"] == variable).map(|entry| text(&entry["value"]))
    }

    /// The number of a port that is given by name or by number.
    pub fn port(self, port: &Value) -> Option<u64> {
        let named = list(&self.main()["ports"]).iter().find(|declared| declared["name"] == *port);
        port.as_u64().or_else(|| named?["containerPort"].as_u64())
    }
}
