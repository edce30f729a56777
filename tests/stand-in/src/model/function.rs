//! Kernels: their attributes, occupancy and launches.

use triple_chevron_ptx::lex::Lexer;
use triple_chevron_ptx::{Entry, Target, Variable};

use super::device::{self, MAX_BLOCK, MAX_GRID, MAX_THREADS, MULTIPROCESSORS, REGISTERS};
use super::jit::{self, Options};
use super::stream::advance;
use super::{Model, Status, code, object, require};
use crate::Launch;
use crate::abi::Ptr;

const MAX_DYNAMIC_SHARED: u32 = 8;
const NON_PORTABLE_CLUSTERS: u32 = 14;

#[derive(Clone)]
pub(super) struct Function {
    pub entry: Entry,
    target: Target,
    load: usize,
    registers: u32,
    static_shared: u32,
    max_dynamic_shared: u32,
    max_cluster: u32,
}

/// `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: u64,
    attributes: Ptr<Attribute>,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

fn volume(extent: [u32; 3]) -> u64 {
    extent.into_iter().map(u64::from).product()
}

impl Function {
    pub fn new(
        entry: Entry,
        text: &str,
        target: Target,
        load: usize,
        wanted: u32,
        options: &Options,
    ) -> Self {
        let caps = [
            options.get(jit::MAX_REGISTERS),
            options.get(jit::THREADS_PER_BLOCK).and_then(|n| REGISTERS.checked_div(n)),
        ];
        let registers = caps.into_iter().flatten().map(|cap| cap.max(24)).fold(wanted, u32::min);
        let (mut body, mut static_shared) = (Lexer::over(text, entry.body.clone()), 0);
        while let Some(token) = body.next() {
            // After an opcode, `.shared` is a modifier.
            if token.text == ";" && body.peek().is_some_and(|next| next.text == ".shared") {
                let variables = Variable::parse(&mut body.clone(), false).unwrap();
                static_shared += variables.iter().map(|variable| variable.size as u32).sum::<u32>();
            }
        }
        let max_dynamic_shared = device::DEFAULT_SHARED.saturating_sub(static_shared);
        Self { entry, target, load, registers, static_shared, max_dynamic_shared, max_cluster: 8 }
    }

    pub fn max_threads(&self) -> u32 {
        let bound = self.entry.max_threads.or(self.entry.required_threads);
        self.threads_by_registers().min(bound.map_or(MAX_THREADS, |bound| volume(bound) as u32))
    }

    fn threads_by_registers(&self) -> u32 {
        REGISTERS / self.registers.next_multiple_of(8) / 128 * 128
    }

    fn active_blocks(&self, threads: u32, shared: usize) -> u32 {
        let room = self.threads_by_registers().min(device::THREADS_PER_MULTIPROCESSOR);
        let by_shared =
            device::max_shared(self.target).checked_div(self.static_shared + shared as u32);
        let fits = threads <= self.max_threads() && shared <= self.max_dynamic_shared as usize;
        if fits {
            (room / threads.max(1).next_multiple_of(32)).min(by_shared.unwrap_or(32)).min(32)
        } else {
            0
        }
    }

    fn check(&self, config: &Config, attributes: &[(u32, [u32; 3])]) -> Status {
        let within = |extent: [u32; 3], limits: [u32; 3]| {
            (0..3).all(|axis| (1..=limits[axis]).contains(&extent[axis]))
        };
        require(
            within(config.grid, MAX_GRID) && within(config.block, MAX_BLOCK),
            code::INVALID_VALUE,
        )?;
        let threads = volume(config.block) as u32;
        require(
            threads <= MAX_THREADS && config.shared <= self.max_dynamic_shared,
            code::INVALID_VALUE,
        )?;
        require(threads <= self.threads_by_registers(), code::LAUNCH_OUT_OF_RESOURCES)?;
        let required = self.entry.required_threads.is_none_or(|required| required == config.block);
        require(required && threads <= self.max_threads(), code::INVALID_VALUE)?;
        for &(id, value) in attributes {
            match id {
                2 if value[0] != 0 => {
                    let resident =
                        MULTIPROCESSORS * self.active_blocks(threads, config.shared as usize);
                    require(
                        volume(config.grid) <= resident.into(),
                        code::COOPERATIVE_LAUNCH_TOO_LARGE,
                    )?;
                }
                4 => {
                    require(self.target >= Target::new(9, 0), code::NOT_SUPPORTED)?;
                    let divides = (0..3).all(|axis| config.grid[axis].is_multiple_of(value[axis]));
                    require(
                        divides && volume(value) <= self.max_cluster.into(),
                        code::INVALID_CLUSTER_SIZE,
                    )?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn offsets(&self) -> impl Iterator<Item = (usize, usize)> {
        self.entry.params.iter().scan(0_usize, |end, param| {
            let offset = end.next_multiple_of(param.align);
            *end = offset + param.size;
            Some((offset, param.size))
        })
    }
}

impl Model {
    pub fn function_attribute(&mut self, value: Ptr<u32>, attribute: u32, function: u64) -> Status {
        let function = object!(self, function, Function);
        value.set(match attribute {
            0 => function.max_threads(),
            1 => function.static_shared,
            2 | 3 | 7 => 0, // constant memory, local memory, cache mode
            4 => function.registers,
            5 | 6 => function.target.jit_number() & 0xffff,
            MAX_DYNAMIC_SHARED => function.max_dynamic_shared,
            _ => return Err(code::INVALID_VALUE),
        })
    }

    pub fn set_function_attribute(&mut self, function: u64, attribute: u32, value: u32) -> Status {
        let function = object!(self, function, Function);
        match attribute {
            MAX_DYNAMIC_SHARED
                if value <= device::max_shared(function.target) - function.static_shared =>
            {
                function.max_dynamic_shared = value;
            }
            NON_PORTABLE_CLUSTERS => function.max_cluster = if value == 0 { 8 } else { 16 },
            _ => return Err(code::INVALID_VALUE),
        }
        Ok(())
    }

    pub fn param_info(
        &mut self,
        function: u64,
        index: usize,
        offset: Ptr<usize>,
        size: Ptr<usize>,
    ) -> Status {
        let place =
            object!(self, function, Function).offsets().nth(index).ok_or(code::INVALID_VALUE)?;
        offset.set(place.0).and(size.set(place.1))
    }

    pub fn active_blocks(
        &mut self,
        blocks: Ptr<u32>,
        function: u64,
        threads: u32,
        shared: usize,
    ) -> Status {
        self.check_context(function)?;
        blocks.set(object!(self, function, Function).active_blocks(threads, shared))
    }

    pub fn largest_cluster(&mut self, blocks: Ptr<u32>, function: u64, _config: u64) -> Status {
        self.check_context(function)?;
        blocks.set(object!(self, function, Function).max_cluster)
    }

    pub fn best_block(
        &mut self,
        blocks: Ptr<u32>,
        threads: Ptr<u32>,
        function: u64,
        _callback: u64,
        shared: usize,
        limit: u32,
    ) -> Status {
        self.check_context(function)?;
        let function = object!(self, function, Function);
        let best = function.max_threads().min(if limit == 0 { MAX_THREADS } else { limit });
        let active = function.active_blocks(best, shared);
        blocks.set(active * MULTIPROCESSORS).and(threads.set(if active == 0 { 0 } else { best }))
    }

    #[allow(clippy::too_many_arguments)]
    pub fn launch_kernel(
        &mut self,
        function: u64,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: u64,
        params: Ptr<Ptr<u8>>,
        extra: Ptr<u64>,
    ) -> Status {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let config =
            Config { grid, block, shared, stream, attributes: Ptr::null(), attribute_count: 0 };
        self.launch(&config, function, params, extra)
    }

    pub fn launch_kernel_ex(
        &mut self,
        config: Ptr<Config>,
        function: u64,
        params: Ptr<Ptr<u8>>,
        extra: Ptr<u64>,
    ) -> Status {
        self.launch(&config.get(), function, params, extra)
    }

    fn launch(
        &mut self,
        config: &Config,
        handle: u64,
        params: Ptr<Ptr<u8>>,
        extra: Ptr<u64>,
    ) -> Status {
        self.check_context(handle)?;
        let attributes = config.attributes.read(config.attribute_count as usize);
        let attributes: Vec<_> =
            attributes.iter().map(|a| (a.id, [a.value[0], a.value[1], a.value[2]])).collect();
        let function = object!(self, handle, Function);
        function.check(config, &attributes)?;
        let params = read_params(function, params, extra)?;
        let (kernel, load) = (function.entry.name.clone(), function.load);

        let (context, device) = self.current().map(|context| (context.id, context.device))?;
        let finished = self.finished.clone();
        let stream = self.working_stream(config.stream)?;
        advance(&mut stream.clock, &finished);
        *stream.clock.entry((context, config.stream)).or_default() += 1;
        let (clock, captured) = (stream.clock.clone(), stream.capture.is_some());
        if let Some((_, code)) = self.faulty.filter(|(name, _)| *name == kernel && !captured) {
            self.current()?.pending = Some(code);
        }
        let Config { grid, block, shared, stream, .. } = *config;
        self.launches.push(Launch {
            kernel,
            load,
            device,
            stream,
            grid,
            block,
            shared,
            params,
            attributes,
            captured,
            context,
            clock,
        });
        Ok(())
    }
}

/// Copies the arguments, from one pointer each or from the packed buffer in `extra`.
fn read_params(function: &Function, params: Ptr<Ptr<u8>>, extra: Ptr<u64>) -> Status<Vec<Vec<u8>>> {
    if extra.is_null() {
        return Ok(function
            .offsets()
            .enumerate()
            .map(|(i, (_, size))| params.at(i).get().read(size))
            .collect());
    }
    // BUFFER_POINTER, the buffer, BUFFER_SIZE, a pointer to its size, END.
    require(params.is_null() && matches!(extra.read(5)[..], [1, _, 2, _, 0]), code::INVALID_VALUE)?;
    let buffer =
        extra.at(1).cast::<Ptr<u8>>().get().read(extra.at(3).cast::<Ptr<usize>>().get().get());
    let param = |(offset, size)| buffer.get(offset..offset + size).map(<[u8]>::to_vec);
    function.offsets().map(param).collect::<Option<_>>().ok_or(code::INVALID_VALUE)
}
