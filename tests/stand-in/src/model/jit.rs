//! JIT options, and what the compiler accepts.

use triple_chevron_ptx::lex::Lexer;
use triple_chevron_ptx::{Error, Module, Target, Version};

use super::{Model, Status, code, require};
use crate::abi::Ptr;

pub(super) const MAX_REGISTERS: u32 = 0;
pub(super) const THREADS_PER_BLOCK: u32 = 1;
const WALL_TIME: u32 = 2;
/// The size of each log has the next number.
pub(super) const INFO_LOG: u32 = 3;
pub(super) const ERROR_LOG: u32 = 5;
pub(super) const TARGET: u32 = 9;
pub(super) const FALLBACK_STRATEGY: u32 = 10;
const LOG_VERBOSE: u32 = 12;

pub(super) const CUBIN_MAGIC: &str = "\x7fELF";
pub(super) const CUBIN_SEPARATOR: &str = "\x01";

/// What the stand-in takes for machine code: ELF's magic, the target, and the PTX as it was.
pub fn cubin(target: &str, inputs: &[&str]) -> Vec<u8> {
    format!("{CUBIN_MAGIC}{target}{CUBIN_SEPARATOR}{}\0", inputs.join(CUBIN_SEPARATOR)).into_bytes()
}

/// The caller's two arrays. Outputs are written into them.
#[derive(Clone)]
pub(super) struct Options {
    pub passed: Vec<(u32, u64)>,
    slots: Ptr<u64>,
}

impl Options {
    pub fn read(count: u32, numbers: Ptr<u32>, slots: Ptr<u64>) -> Self {
        let passed =
            numbers.read(count as usize).into_iter().zip(slots.read(count as usize)).collect();
        Self { passed, slots }
    }

    /// The integer in an option's slot.
    pub fn get(&self, number: u32) -> Option<u32> {
        self.passed.iter().find(|option| option.0 == number).map(|option| option.1 as u32)
    }

    pub fn set(&self, number: u32, value: u32) {
        let _ = self.slot(number).map(|slot| slot.set(value.into()));
    }

    pub fn log(&self, log: u32, text: &str) {
        if let (Some(buffer), Some(capacity)) = (self.slot(log), self.get(log + 1)) {
            let used = buffer.cast::<Ptr<u8>>().get().write_string(text, capacity as usize);
            self.set(log + 1, used as u32);
        }
    }

    fn slot(&self, number: u32) -> Option<Ptr<u64>> {
        self.passed.iter().position(|option| option.0 == number).map(|index| self.slots.at(index))
    }

    /// Without the buffers' addresses, which differ from call to call.
    fn inputs(&self) -> Vec<&(u32, u64)> {
        self.passed.iter().filter(|(number, _)| ![INFO_LOG, ERROR_LOG].contains(number)).collect()
    }
}

impl Model {
    /// Checks the options, and returns the target that they ask for.
    pub(super) fn check_options(&mut self, options: &Options) -> Status<Target> {
        let newest = match self.cuda {
            ..12000 => 29,
            12000..12030 => 30,
            12030..12040 => 31,
            12040..13000 => 33,
            _ => 34,
        };
        options.log(INFO_LOG, "");
        options.log(ERROR_LOG, "");
        require(options.passed.iter().all(|&(number, _)| number <= newest), code::INVALID_VALUE)?;
        let Some(number) = options.get(TARGET) else {
            return Ok(self.current()?.target);
        };
        require(options.get(THREADS_PER_BLOCK).is_none(), code::INVALID_VALUE)?;
        Target::from_jit_number(number)
            .filter(|target| target.removed().is_none())
            .ok_or(code::INVALID_VALUE)
    }

    /// Accepts any instruction but `bogus`. Like the driver's disk cache, it is silent the second time.
    pub(super) fn compile(&mut self, text: &str, target: Target, options: &Options) -> Status {
        let refuse = |code, error: Error| {
            let Error { line, message, .. } = error;
            options.log(
                ERROR_LOG,
                &format!("ptxas application ptx input, line {line}; error   : {message}"),
            );
            code
        };
        let refuse_at =
            |code, offset, message: String| Err(refuse(code, Error::at(text, offset, message)));
        require(!text.starts_with('\u{feff}'), code::INVALID_IMAGE)?;
        require(text.is_ascii(), code::INVALID_PTX)?;
        let module = Module::parse(text).map_err(|error| refuse(code::INVALID_PTX, error))?;
        if module.version > Version::newest_for(self.cuda) {
            return refuse_at(
                code::UNSUPPORTED_PTX_VERSION,
                0,
                format!("Unsupported .version {}", module.version),
            );
        } else if !module.target.compiles_for(target) {
            return refuse_at(
                code::INVALID_PTX,
                0,
                "SM version specified by .target is higher than default SM version assumed".into(),
            );
        } else if let Some(bogus) = Lexer::new(text).find(|token| token.text == "bogus") {
            return refuse_at(
                code::INVALID_PTX,
                bogus.start,
                "Not a name of any known instruction: 'bogus'".into(),
            );
        }
        let fresh = self.compiled.insert(format!("{target} {:?} {text}", options.inputs()));
        options.set(WALL_TIME, if fresh { 12.5_f32.to_bits() } else { 0 });
        if fresh && options.get(LOG_VERBOSE).is_some_and(|verbose| verbose != 0) {
            let line = |name| {
                format!("ptxas info    : Compiling entry function '{name}' for '{target}'\n")
            };
            options.log(
                INFO_LOG,
                &module.entries.iter().map(|entry| line(&entry.name)).collect::<String>(),
            );
        }
        Ok(())
    }
}
