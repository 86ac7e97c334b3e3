//! How long it takes to get from one place to another. These are estimates from the straight line.

use waypost_shared::plan::{Conditions, Hop, Transport};

/// Roads are this much longer than the straight line.
const DETOUR: f64 = 1.35;
const WALKING_KM_PER_HOUR: f64 = 4.2;
/// Anybody walks this far by road rather than ride.
const SHORT_WALK_KM: f64 = 1.0;
const SHORT_WALK_KM_WITH_LOW_EFFORT: f64 = 0.4;
/// A ride is through town for this far, and then on faster roads.
const TOWN_KM: f64 = 8.0;
const LEAST_MINUTES: u32 = 5;

struct Ride {
    /// Parking, or walking to the stop and waiting.
    fixed_minutes: f64,
    town_km_per_hour: f64,
    open_km_per_hour: f64,
}

const CAR: Ride = Ride {
    fixed_minutes: 7.0,
    town_km_per_hour: 26.0,
    open_km_per_hour: 45.0,
};
const TRANSIT: Ride = Ride {
    fixed_minutes: 14.0,
    town_km_per_hour: 19.0,
    open_km_per_hour: 28.0,
};
/// For a party that did not say, and may take either.
const EITHER: Ride = Ride {
    fixed_minutes: 10.0,
    town_km_per_hour: 23.0,
    open_km_per_hour: 36.0,
};

/// The journey between two places that are this far apart in a straight line.
pub fn hop(km: f64, conditions: &Conditions) -> Hop {
    journey(km, conditions.transport, conditions)
}

/// The same with luggage, which even a party that walks everywhere else does not carry far.
pub fn ride(km: f64, conditions: &Conditions) -> Hop {
    let by = conditions.transport.filter(|by| *by != Transport::Walk);
    journey(km, by, conditions)
}

fn journey(km: f64, transport: Option<Transport>, conditions: &Conditions) -> Hop {
    let road = km * DETOUR;
    let short_walk = if conditions.low_effort {
        SHORT_WALK_KM_WITH_LOW_EFFORT
    } else {
        SHORT_WALK_KM
    };
    let by = if road <= short_walk {
        Some(Transport::Walk)
    } else {
        transport
    };
    let minutes = match by {
        Some(Transport::Walk) => road / WALKING_KM_PER_HOUR * 60.0,
        Some(Transport::Car) => CAR.minutes(road),
        Some(Transport::Transit) => TRANSIT.minutes(road),
        None => EITHER.minutes(road),
    };
    Hop {
        minutes: (minutes.ceil() as u32).max(LEAST_MINUTES),
        by,
    }
}

impl Ride {
    fn minutes(&self, road_km: f64) -> f64 {
        let in_town = road_km.min(TOWN_KM);
        let hours = in_town / self.town_km_per_hour + (road_km - in_town) / self.open_km_per_hour;
        self.fixed_minutes + hours * 60.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minutes(km: f64, transport: Option<Transport>) -> u32 {
        let conditions = Conditions {
            transport,
            ..Conditions::default()
        };
        hop(km, &conditions).minutes
    }

    #[test]
    fn a_car_beats_a_bus_which_beats_walking_and_next_door_all_walk() {
        let ways = [Transport::Car, Transport::Transit, Transport::Walk];
        assert!(
            ways.map(|by| minutes(6.0, Some(by)))
                .is_sorted_by(|a, b| a < b)
        );
        assert_eq!(ways.map(|by| minutes(0.5, Some(by))), [10; 3]);
    }

    #[test]
    fn no_journey_is_quicker_than_the_rules_allow() {
        for km in [0.1, 2.0, 30.0, 300.0] {
            assert!(f64::from(minutes(km, Some(Transport::Car))) >= km / 40.0 * 60.0);
        }
    }
}
