//! Prints each GPU's properties.

fn main() {
    match triple_chevron::devices() {
        Ok(devices) if devices.is_empty() => println!("the driver finds no GPU"),
        Ok(devices) => devices.iter().for_each(|device| println!("{device:#}")),
        Err(error) => println!("{error}"),
    }
}
