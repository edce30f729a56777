//! An instruction's name, taken apart.

use super::Type;

/// Something like `fma.rn.ftz.f32`. Each table takes the modifiers that it honours.
pub struct Mnemonic<'a> {
    pub name: &'a str,
    pub types: Vec<Type>,
    pub modifiers: Vec<&'a str>,
}

impl<'a> Mnemonic<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        let name = parts.next().unwrap_or_default();
        let types = parts.clone().filter_map(Type::parse).collect();
        let modifiers = parts.filter(|part| Type::parse(part).is_none()).collect();
        Self { name, types, modifiers }
    }

    /// Takes `modifier`, and says whether it was there.
    pub fn take(&mut self, modifier: &str) -> bool {
        let found = self.modifiers.iter().position(|&m| m == modifier);
        found.map(|at| self.modifiers.remove(at)).is_some()
    }

    /// Takes the first of `modifiers` that is there.
    pub fn one_of(&mut self, modifiers: &[&'static str]) -> Option<&'static str> {
        modifiers.iter().copied().find(|modifier| self.take(modifier))
    }

    /// Takes the first modifier of `table` that is there, and gives its meaning.
    pub fn choose<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(modifier, _)| self.take(modifier)).map(|&(_, meaning)| meaning)
    }

    /// Drops these modifiers, with or without a `::qualifier`, because they cannot change a result.
    pub fn ignore(&mut self, modifiers: &[&str]) {
        self.modifiers.retain(|m| !modifiers.contains(&m.split("::").next().unwrap_or(m)));
    }
}
