//! Creating, reading and configuring workareas.

use async_trait::async_trait;
use oml_api::{
    Page, Paging,
    workareas::{Crew, NewWorkarea, Workarea, WorkareaEdge},
};
use oml_domain::{Action, Event, Name, Permit, PolicyChange, Refusal, can, claim, key, ontology, workarea};
use uuid::Uuid;

use super::paging::{cursor, page, page_size};
use crate::{
    Result, Session,
    commit::{Command, Work},
};

impl<A: Action> Session<A> {
    pub fn workarea(&self, name: &Name) -> Result<Workarea> {
        Ok(self.workarea_view(self.permit.workarea(self.directory(), name)?))
    }

    fn workarea_view(&self, workarea: &oml_domain::Workarea) -> Workarea {
        let (reached, names) = (|name: &Name| self.permit.reaches(self.directory(), name), &self.snapshot.names);
        let edges = workarea.edges.iter().filter(|(_, target)| reached(target));
        Workarea {
            name: workarea.name.clone(),
            parent: workarea.parent.clone().filter(reached),
            status: workarea.status,
            policy: workarea.policy.clone(),
            crew: workarea.crew.as_ref().map(|crew| Crew {
                name: crew.name.clone(),
                charter: crew.charter.map(|id| names.of(id.uuid())),
                manager: crew.manager.map(|id| names.of(id.uuid())),
            }),
            kinds: (ontology::sub_kinds(self.directory(), &workarea.name).into_iter())
                .filter_map(|(kind, above)| Some((kind.clone(), above.first()?.clone())))
                .collect(),
            edges: edges
                .map(|(relation, target)| WorkareaEdge { relation: *relation, target: target.clone() })
                .collect(),
        }
    }
}

impl Session<can::Read> {
    pub fn workareas(&self, paging: Paging) -> Result<Page<Workarea>> {
        let (directory, after) = (self.directory(), cursor::<Name>(paging.cursor.as_deref())?);
        let reached = directory
            .workareas()
            .filter(|next| Some(&next.name) > after.as_ref() && self.permit.reaches(directory, &next.name));
        Ok(page(reached.map(|workarea| self.workarea_view(workarea)), page_size(paging.limit)?, |workarea| {
            workarea.name.to_string()
        }))
    }
}

impl Session<can::Manage> {
    pub async fn create_workarea(&self, NewWorkarea { name, parent, policy, crew }: NewWorkarea) -> Result<Workarea> {
        self.change(name, Change::Create(parent, policy), crew).await
    }

    pub async fn set_policy(&self, name: Name, change: PolicyChange) -> Result<Workarea> {
        self.change(name, Change::Policy(change), None).await
    }

    pub async fn set_crew(&self, name: Name, crew: Option<Crew>) -> Result<Workarea> {
        self.change(name, Change::Crew, crew).await
    }

    async fn change(&self, name: Name, change: Change, crew: Option<Crew>) -> Result<Workarea> {
        let normalized = |Crew { name, charter, manager }| -> Result<_, Refusal> {
            let charter = charter.map(|charter| claim::label("charter", charter)).transpose()?;
            Ok(Crew { name, charter, manager: manager.map(|name| key::principal_name("manager", name)).transpose()? })
        };
        let command = Configure { name, change, crew: crew.map(normalized).transpose()? };
        let name = self.submission("configure workarea", &command)?.one(command).await?;
        self.refreshed().await?.workarea(&name)
    }
}

#[derive(serde::Serialize)]
enum Change {
    Create(Option<Name>, PolicyChange),
    Policy(PolicyChange),
    Crew,
}

#[derive(serde::Serialize)]
struct Configure {
    name: Name,
    change: Change,
    crew: Option<Crew>,
}

#[async_trait]
impl Command for Configure {
    type By = Permit<can::Manage>;
    type Receipt = Name;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Name> {
        let Self { name, change, crew } = self;
        let charter = crew.as_ref().and_then(|crew| crew.charter.as_deref()).map(|charter| (Uuid::new_v4(), charter));
        let manager =
            crew.as_ref().and_then(|crew| crew.manager.as_deref()).map(|manager| (work.principal(manager), manager));
        let by_id = crew.as_ref().map(|crew| workarea::Crew {
            name: crew.name.clone(),
            charter: charter.map(|(id, _)| id.into()),
            manager: manager.map(|(id, _)| id),
        });
        let event: Event = match change {
            Change::Create(parent, policy) => {
                workarea::create(work.directory(), permit, name.clone(), parent, policy, by_id)?
            }
            Change::Policy(change) => workarea::set_policy(work.directory(), permit, &name, change)?,
            Change::Crew => workarea::set_crew(work.directory(), permit, &name, by_id)?,
        };
        work.record([event])?;
        charter.into_iter().for_each(|(id, charter)| work.keep_text(id, charter));
        manager.into_iter().for_each(|(id, manager)| work.keep_principal(id, manager));
        Ok(name)
    }
}
