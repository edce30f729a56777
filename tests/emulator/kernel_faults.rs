//! The checks of the CPU target, on buffers that have real addresses.

use triple_chevron::cudarc::driver::sys::CUlimit::CU_LIMIT_STACK_SIZE;
use triple_chevron::cudarc::driver::sys::CUresult::*;

use crate::*;

#[test]
fn an_overrun_is_stopped_at_the_first_byte() -> Result<()> {
    let stream = new_machine()?;
    let y = stream.alloc_zeros::<i32>(8)?;
    // SAFETY: the emulator stops it.
    unsafe { launch!(bare::set<<<1, 9, 0, &stream>>>(7, &y)) }?;
    let parts = ["thread (8, 0, 0)", &place("set"), "on stream 1"];
    let error = assert_fault(wait(&stream), CUDA_ERROR_ILLEGAL_ADDRESS, &parts);
    assert_eq!(error.kernel(), Some("set"));
    assert_eq!(error.fault().unwrap().kind(), FaultKind::OutOfBounds);
    Ok(())
}

#[test]
fn a_misaligned_view_fails_as_on_a_gpu() -> Result<()> {
    let stream = new_machine()?;
    let x = stream.clone_htod(&[0, 1, 2, 3, 4, 5, 6, 7])?;
    let y = stream.alloc_zeros::<i32>(4)?;
    let copy_from = |start: usize| -> Result<Vec<i32>> {
        let view = x.slice(start..);
        let source = view.device_ptr(&stream).0;
        // SAFETY: both have four elements, and the emulator stops a misaligned read.
        unsafe { launch!(bare::copy_four<<<1, 1, 0, &stream>>>(source, address(&y))) }?;
        Ok(stream.clone_dtoh(&y)?)
    };
    assert_eq!(copy_from(4)?, [4, 5, 6, 7]);
    assert_fault(copy_from(1), CUDA_ERROR_MISALIGNED_ADDRESS, &[&place("copy_four")]);
    Ok(())
}

#[test]
fn a_kernel_cannot_reach_the_hosts_own_memory() -> Result<()> {
    let stream = new_machine()?;
    let mut pageable = [0];
    // SAFETY: the emulator stops it.
    unsafe { launch!(bare::set<<<1, 1, 0, &stream>>>(7, pageable.as_mut_ptr() as u64)) }?;
    assert_fault(wait(&stream), CUDA_ERROR_ILLEGAL_ADDRESS, &[&place("set")]);
    assert_eq!(pageable, [0]);
    Ok(())
}

#[test]
fn a_result_must_not_depend_on_unwritten_memory() -> Result<()> {
    let stream = new_machine()?;
    // SAFETY: the emulator's new memory holds zeros.
    let mut x = unsafe { stream.alloc(8) }?;
    let mut y = stream.alloc_zeros(8)?;
    launch!(set<<<1, 6>>>(7, &mut x))?;
    launch!(copy<<<1, 6>>>(&x, &mut y))?;
    wait(&stream)?;

    launch!(copy<<<1, 7>>>(&x, &mut y))?;
    let error = assert_fault(wait(&stream), CUDA_ERROR_LAUNCH_FAILED, &[&place("copy")]);
    assert_eq!(error.fault().unwrap().kind(), FaultKind::Uninitialized);
    Ok(())
}

#[test]
fn guards_do_not_change_what_a_parameter_is_called() -> Result<()> {
    #[kernel(ptx = "tests/emulator/kernels.ptx", name = "copy")]
    fn guarded_copy(x: &[i32], y: &mut [i32]);

    for kernel in [copy().handle(), guarded_copy().handle()] {
        let stream = new_machine()?;
        // SAFETY: the emulator's new memory holds zeros.
        let x = unsafe { stream.alloc(1) }?;
        launch!(kernel<<<1, 1>>>(&x, &mut stream.alloc_zeros(1)?))?;
        assert_fault(wait(&stream), CUDA_ERROR_LAUNCH_FAILED, &["of `copy_param_0`"]);
    }
    Ok(())
}

#[test]
fn all_checks_are_on_unless_they_are_turned_off() -> Result<()> {
    let race_on = |machine: triple_chevron::EmulatorBuilder| {
        machine.start()?;
        let stream = first_stream()?;
        launch!(last_block_wins<<<2, 1>>>(&mut stream.alloc_zeros(1)?))?;
        wait(&stream)
    };
    let checked = race_on(Emulator::builder());
    let error = assert_fault(checked, CUDA_ERROR_LAUNCH_FAILED, &[&place("last_block_wins")]);
    assert_eq!(error.fault().unwrap().kind(), FaultKind::Race);

    race_on(Emulator::builder().without_check(CpuCheck::GlobalRaces))?;
    race_on(Emulator::builder().allow_race("kernels.cu", line("last_block_wins")))
}

#[test]
fn blocks_race_through_an_alias_and_through_a_table() -> Result<()> {
    let stream = new_machine()?;
    let x = stream.clone_htod(&[1, 2, 3])?;
    let y = stream.alloc_zeros::<i32>(2)?;
    // SAFETY: both are long enough.
    unsafe { launch!(bare::shift<<<2, 1>>>(&x, &y)) }?;
    assert_eq!(stream.clone_dtoh(&y)?, [2, 3]);
    // SAFETY: the emulator stops it.
    unsafe { launch!(bare::shift<<<2, 1>>>(&x, &x)) }?;
    let error = assert_fault(wait(&stream), CUDA_ERROR_LAUNCH_FAILED, &["`shift`"]);
    assert_eq!(error.fault().unwrap().kind(), FaultKind::Race);

    let stream = new_machine()?;
    let row = stream.alloc_zeros::<i32>(1)?;
    let rows = stream.clone_htod(&[address(&row)])?;
    // SAFETY: the emulator stops it.
    unsafe { launch!(bare::last_block_wins_in_table<<<2, 1, 0, &stream>>>(address(&rows))) }?;
    let error = assert_fault(wait(&stream), CUDA_ERROR_LAUNCH_FAILED, &[]);
    assert_eq!(error.fault().unwrap().kind(), FaultKind::Race);
    Ok(())
}

#[test]
fn a_kernel_that_waits_for_another_is_told_why_it_never_ends() -> Result<()> {
    Emulator::builder().with_budget(10_000).start()?;
    let first = first_stream()?;
    let second = first.context().new_stream()?;
    let flag = first.alloc_zeros::<i32>(1)?;
    wait(&first)?;
    // SAFETY: the emulator stops it.
    unsafe { launch!(bare::spin<<<1, 1, 0, &first>>>(address(&flag))) }?;
    // SAFETY: `flag` has an element.
    unsafe { launch!(bare::set<<<1, 1, 0, &second>>>(1, address(&flag))) }?;
    assert_fault(wait(&first), CUDA_ERROR_LAUNCH_TIMEOUT, &["`spin`", "one kernel at a time"]);
    Ok(())
}

#[test]
fn blocks_that_wait_for_one_that_has_no_room_are_told_so() -> Result<()> {
    let meet = |blocks: u32| {
        Emulator::builder().with_budget(100_000).start()?;
        let stream = first_stream()?;
        let count = stream.alloc_zeros::<i32>(1)?;
        // SAFETY: `count` has an element.
        unsafe { launch!(bare::meet<<<blocks, 1024>>>(&count)) }?;
        wait(&stream)
    };
    meet(8)?;
    let parts = ["1 of the grid never started", "only 8 fit"];
    let error = assert_fault(meet(9), CUDA_ERROR_LAUNCH_TIMEOUT, &parts);
    assert!(!error.to_string().contains("event"), "{error}");
    Ok(())
}

#[test]
fn recursion_has_the_stack_that_the_context_allows() -> Result<()> {
    let recurse = |depth: i32, limit: Option<usize>| -> Result<i32> {
        let stream = new_machine()?;
        limit.map_or(Ok(()), |bytes| stream.context().set_limit(CU_LIMIT_STACK_SIZE, bytes))?;
        let y = stream.alloc_zeros::<i32>(1)?;
        // SAFETY: `y` has an element, and the emulator stops an overflow.
        unsafe { launch!(bare::recurse<<<1, 1>>>(depth, &y)) }?;
        Ok(stream.clone_dtoh(&y)?[0])
    };
    assert_eq!(recurse(2, None)?, 3);
    assert_eq!(recurse(100, Some(32 << 10))?, 101);
    let parts = ["the stack overflows", "1024 bytes", "CU_LIMIT_STACK_SIZE"];
    assert_fault(recurse(100, None), CUDA_ERROR_LAUNCH_FAILED, &parts);
    Ok(())
}

#[test]
fn nvccs_local_arrays_are_told_apart() -> Result<()> {
    let stream = new_machine()?;
    let y = stream.alloc_zeros::<i32>(1)?;
    // SAFETY: `y` has an element, and the emulator stops the overrun.
    let write_at = |index: i32| unsafe { launch!(bare::two_arrays<<<1, 1>>>(index, &y)) };
    write_at(7)?;
    assert_eq!(stream.clone_dtoh(&y)?, [3]);
    write_at(8)?;
    let parts = ["a local array is outside its 32 bytes", &place("two_arrays")];
    assert_fault(wait(&stream), CUDA_ERROR_ILLEGAL_ADDRESS, &parts);
    Ok(())
}

#[test]
fn a_grid_of_clusters_has_all_their_blocks() -> Result<()> {
    #[kernel(requires(grid.x == 6))]
    unsafe fn count(total: *mut i32);

    const PTX: &str = ".version 9.0 .target sm_90 .address_size 64
        .entry count(.param .u64 total) .blocksareclusters .reqntid 32 .reqnctapercluster 2 {
            .reg .b64 a; ld.param.u64 a, [total]; red.global.add.u32 [a], 1; }";
    let stream = new_machine()?;
    let total = stream.alloc_zeros::<i32>(1)?;
    let module = triple_chevron::Module::from_ptx(PTX, Default::default())?;
    let bound = module.bind(count)?;
    // SAFETY: `total` has an element.
    unsafe { launch!(bound<<<3, 32>>>(&total)) }?;
    assert_eq!(stream.clone_dtoh(&total)?, [3 * 2 * 32]);
    Ok(())
}
