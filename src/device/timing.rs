//! What a device and the wall clock say of one submission.

/// How long one submission took.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timing {
    pub device: DeviceTime,
    /// From submitting it to seeing it done.
    pub wall_ms: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DeviceTime {
    /// The device has no timer.
    Missing,
    /// The timestamps were zero, or ran backward.
    Invalid,
    Read {
        ms: f64,
        step_ms: f64,
    },
}

impl Timing {
    /// The time of no submission at all.
    pub const ZERO: Self = Self { device: DeviceTime::Read { ms: 0.0, step_ms: 0.0 }, wall_ms: 0.0 };

    /// The time of two submissions, one after the other.
    pub fn then(self, next: Self) -> Self {
        let device = match (self.device, next.device) {
            (DeviceTime::Read { ms: first, .. }, DeviceTime::Read { ms, step_ms }) => {
                DeviceTime::Read { ms: first + ms, step_ms }
            }
            (DeviceTime::Read { .. }, other) | (other, _) => other,
        };
        Self { device, wall_ms: self.wall_ms + next.wall_ms }
    }

    /// Good enough to size work by; never a figure.
    pub fn best_guess_ms(&self) -> f64 {
        match self.device {
            DeviceTime::Read { ms, .. } if ms > 0.0 => ms.min(self.wall_ms),
            _ => self.wall_ms,
        }
    }
}
