//! Creating, reading and configuring workareas.

use async_trait::async_trait;
use oml_api::{
    Page, Paging,
    workareas::{NewWorkarea, Workarea},
};
use oml_domain::{Caller, Directory, Name, Permit, PolicyChange, can, workarea};

use super::paging::{cursor, page, page_size};
use crate::{
    Result, Session,
    commit::{Command, Work},
};

fn view(directory: &Directory, caller: &Caller, workarea: &oml_domain::Workarea) -> Workarea {
    Workarea {
        name: workarea.name.clone(),
        parent: workarea.parent.clone().filter(|parent| caller.reaches(directory, parent)),
        status: workarea.status,
        policy: workarea.policy.clone(),
    }
}

fn find(directory: &Directory, caller: &Caller, name: &Name) -> Result<Workarea> {
    Ok(view(directory, caller, caller.workarea(directory, name)?))
}

impl Session<can::Read> {
    pub fn workarea(&self, name: &Name) -> Result<Workarea> {
        find(self.directory(), &self.permit, name)
    }

    pub fn workareas(&self, paging: Paging) -> Result<Page<Workarea>> {
        let (directory, after) = (self.directory(), cursor::<Name>(paging.cursor.as_deref())?);
        let reached = directory
            .workareas()
            .filter(|next| Some(&next.name) > after.as_ref() && self.permit.reaches(directory, &next.name));
        let views = reached.map(|workarea| view(directory, &self.permit, workarea));
        Ok(page(views, page_size(paging.limit)?, |workarea| workarea.name.to_string()))
    }
}

impl Session<can::Manage> {
    pub async fn create_workarea(&self, request: NewWorkarea) -> Result<Workarea> {
        self.submission("create workarea", &request)?.one(Create(request)).await
    }

    pub async fn set_policy(&self, name: Name, change: PolicyChange) -> Result<Workarea> {
        self.submission("set policy", &(&name, &change))?.one(SetPolicy(name, change)).await
    }
}

struct Create(NewWorkarea);

#[async_trait]
impl Command for Create {
    type By = Permit<can::Manage>;
    type Receipt = Workarea;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Workarea> {
        let NewWorkarea { name, parent, policy } = self.0;
        work.record([workarea::create(work.directory(), permit, name.clone(), parent, policy)?])?;
        find(work.directory(), permit, &name)
    }
}

struct SetPolicy(Name, PolicyChange);

#[async_trait]
impl Command for SetPolicy {
    type By = Permit<can::Manage>;
    type Receipt = Workarea;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Workarea> {
        work.record([workarea::set_policy(work.directory(), permit, &self.0, self.1)?])?;
        find(work.directory(), permit, &self.0)
    }
}
