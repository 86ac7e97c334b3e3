//! One of the plans on the screen, with the follow-ups that have led to it.

use std::rc::Rc;

use uuid::Uuid;
use waypost_shared::{
    Won,
    plan::{ChangeKind, Item, Plan, PlanReply},
};

#[derive(Clone)]
pub struct Draft {
    /// A follow-up is a run of its own.
    pub reply: Rc<PlanReply>,
    /// Its number in that run, from 1.
    pub number: usize,
    earlier: Option<Box<Draft>>,
}

impl Draft {
    pub fn all_of(reply: &Rc<PlanReply>) -> Vec<Self> {
        let draft = |number| Self {
            reply: reply.clone(),
            number,
            earlier: None,
        };
        (1..=reply.plans.len()).map(draft).collect()
    }

    pub fn run(&self) -> Uuid {
        self.reply.id
    }

    pub fn plan(&self) -> &Plan {
        &self.reply.plans[self.number - 1]
    }

    /// The reply must have a plan.
    pub fn revise(&mut self, reply: PlanReply) {
        *self = Self {
            reply: Rc::new(reply),
            number: 1,
            earlier: Some(Box::new(self.clone())),
        };
    }

    pub fn undo(&mut self) {
        if let Some(earlier) = self.earlier.take() {
            *self = *earlier;
        }
    }

    /// What it cost before the last follow-up.
    pub fn earlier_total(&self) -> Option<Won> {
        self.earlier.as_ref().map(|earlier| earlier.plan().total)
    }

    pub fn is_pinned(&self, item: &Item) -> bool {
        self.reply.conditions.pinned.contains(&item.product_id)
    }

    /// Whether the last follow-up brought it in.
    pub fn is_new(&self, item: &Item) -> bool {
        let mut changes = self.reply.revision.iter().flat_map(|it| &it.changes);
        changes.any(|it| {
            it.kind == ChangeKind::Added && it.product_id.as_ref() == Some(&item.product_id)
        })
    }

    pub fn travel_minutes(&self) -> u32 {
        let hops = self.plan().items().filter_map(|item| item.hop);
        hops.map(|hop| hop.minutes).sum()
    }
}
