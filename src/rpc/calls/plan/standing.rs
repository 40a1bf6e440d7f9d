//! The problems that stand on one side of a plan.
//!
//! A problem that stands on both sides is new all the same if it lacks something more. Otherwise a Secret
//! that is made outside git would hide every other broken reference of its Deployment.

use std::collections::BTreeMap;

use reckon_actors::decider::{Dependency, Problem, ProblemStatus};
use reckon_actors::model::kinds::PROBLEM;
use reckon_actors::model::{Key, Objects};

pub struct Standing<'a> {
    objects: &'a Objects,
    /// By rule and object. An object may have one rule's problem more than once.
    problems: BTreeMap<(String, Key), Vec<ProblemStatus>>,
}

/// What a problem misses: an object, or a key of a ConfigMap or a Secret.
#[derive(Clone, Copy, PartialEq)]
pub struct Lack<'a> {
    pub object: &'a Key,
    pub key: Option<&'a str>,
}

impl<'a> Standing<'a> {
    pub fn among(objects: &'a Objects) -> Self {
        let mut problems = BTreeMap::<_, Vec<_>>::new();
        for status in objects.of_kind(PROBLEM).filter_map(|(_, it)| ProblemStatus::of(it).ok()) {
            problems.entry((status.rule.clone(), status.object.clone())).or_default().push(status);
        }
        Self { objects, problems }
    }

    pub fn dependencies(&self, problem: &Problem) -> impl Iterator<Item = &Dependency> + Clone {
        self.alike(problem).iter().flat_map(|status| &status.depends_on)
    }

    /// What `problem` misses, and did not miss `before`.
    pub fn new_lacks(&self, problem: &Problem, before: &Self) -> Vec<Lack<'_>> {
        let old = Vec::from_iter(before.alike(problem).iter().flat_map(|it| before.lacks(it)));
        self.alike(problem).iter().flat_map(|it| self.lacks(it)).filter(|lack| !old.contains(lack)).collect()
    }

    /// The problems that stood `before` too, and now miss more.
    pub fn worsened(&self, before: &Self) -> Vec<Problem> {
        let all = self.problems.values().filter_map(|alike| alike.first());
        let old = all.filter(|it| !before.alike(it).is_empty());
        old.filter(|it| !self.new_lacks(it, before).is_empty()).map(|it| it.problem.clone()).collect()
    }

    /// The objects that some problem misses.
    pub fn absent(&self) -> impl Iterator<Item = &Key> {
        let lacks = self.problems.values().flatten().flat_map(|it| self.lacks(it));
        lacks.filter(|lack| lack.key.is_none()).map(|lack| lack.object)
    }

    fn alike(&self, problem: &Problem) -> &[ProblemStatus] {
        self.problems.get(&(problem.rule.clone(), problem.object.clone())).map_or(&[], Vec::as_slice)
    }

    fn lacks<'s>(&self, problem: &'s ProblemStatus) -> Vec<Lack<'s>> {
        let mut lacks = Vec::new();
        for Dependency { object, fields } in &problem.depends_on {
            if object.name().is_empty() || !problem.message.contains(object.name()) {
                continue;
            }
            if self.objects.get(object).is_none() {
                lacks.push(Lack { object, key: None });
            } else if problem.rule == "missing-object" {
                lacks.extend(fields.iter().map(|path| Lack { object, key: Some(path) }));
            }
        }
        lacks
    }
}
