//! What an action came to, kept until the next page shows it.

use std::collections::VecDeque;

use parking_lot::Mutex;

pub struct Notice {
    pub worked: bool,
    pub text: String,
}

/// Kept here and not in the address, so that no link can put words on the dashboard.
#[derive(Default)]
pub struct Notices(Mutex<VecDeque<(String, Notice)>>);

impl Notices {
    pub fn add(&self, notice: Notice) -> String {
        let (mut notices, id) = (self.0.lock(), crate::job::random_uid());
        notices.push_front((id.clone(), notice));
        notices.truncate(100);
        id
    }

    pub fn take(&self, id: &str) -> Option<Notice> {
        let mut notices = self.0.lock();
        let index = notices.iter().position(|(other, _)| other == id)?;
        notices.remove(index).map(|(_, notice)| notice)
    }
}
