//! Which of a module's builds a device gets, and for which target it is compiled.

use triple_chevron_ptx::Version;

use crate::driver::Release;
use crate::error::{Result, bail};
use crate::{JitOptions, Target};

/// What a build needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    /// The target that the declaration names, which is never older than the PTX's.
    pub declared: Option<Target>,
    pub ptx: Target,
    pub version: Version,
}

impl Needs {
    fn target(&self) -> Target {
        self.declared.unwrap_or(self.ptx)
    }

    fn loads_on(&self, driver: Release) -> bool {
        let newest = Version::newest_for(driver.0);
        // A driver as new as any that we know may well know a version that we do not.
        self.version <= newest || newest == Version::newest_for(u32::MAX)
    }
}

/// The position of the best build, and the value for `CU_JIT_TARGET`.
pub(super) fn choose(
    builds: &[Needs],
    options: &JitOptions,
    device: Target,
    driver: Release,
) -> Result<(usize, Option<Target>)> {
    if let Some(forced) = options.target.filter(|forced| !forced.runs_on(device)) {
        bail!(
            Unsupported,
            "the JIT option `target` is {forced}, whose code does not run on this {device} device"
        );
    }
    let wanted = options.target.unwrap_or(device);
    let fitting =
        builds.iter().enumerate().filter(|(_, build)| build.target().compiles_for(wanted));
    let Some((position, best)) =
        fitting.max_by_key(|(_, build)| (build.loads_on(driver), build.target()))
    else {
        let targets: Vec<_> = builds.iter().map(|build| build.target().to_string()).collect();
        let note = builds.iter().find_map(|build| build.target().suffix_note());
        bail!(
            Unsupported,
            "the PTX is for {}, but {} is {wanted}{}; build it for {wanted}",
            targets.join(" and "),
            if options.target.is_some() { "the JIT option `target`" } else { "the device" },
            note.map(|note| format!(" ({note})")).unwrap_or_default(),
        );
    };
    if !best.loads_on(driver) {
        let (version, newest) = (best.version, Version::newest_for(driver.0));
        let needed = version.driver().zip(version.cuda());
        let needed = needed
            .map(|(number, cuda)| format!(" to {number} ({})", Release(cuda)))
            .unwrap_or_default();
        bail!(
            Unsupported,
            "the PTX is version {version}, but this driver ({driver}) reads at most {newest}; \
             update the driver{needed}, or build the PTX with an older compiler"
        );
    }
    // Code for an older generation compiles but then fails to load, so such a device is left to
    // the driver, which also refuses any target beside `threads_per_block`.
    let named = !options.target_from_context && options.threads_per_block.is_none();
    let declared = best.declared.filter(|declared| named && declared.runs_on(device));
    Ok((position, options.target.or(declared)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sm(name: &str) -> Target {
        name.parse().unwrap()
    }

    fn outcome(builds: &[(&str, u32)], options: JitOptions, device: &str, driver: u32) -> String {
        let needs = |&(target, cuda)| Needs {
            declared: Some(sm(target)),
            ptx: sm(target),
            version: Version::newest_for(cuda),
        };
        match choose(
            &builds.iter().map(needs).collect::<Vec<_>>(),
            &options,
            sm(device),
            Release(driver),
        ) {
            Ok(choice) => format!("{choice:?}"),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn each_device_gets_the_best_build_that_it_and_its_driver_can_run() {
        let on = |device, driver| {
            outcome(
                &[("sm_80", 11080), ("sm_90a", 12040), ("sm_75", 11080)],
                JitOptions::new(),
                device,
                driver,
            )
        };
        assert_eq!(on("sm_75", 13000), "(2, Some(sm_75))");
        assert_eq!(on("sm_86", 13000), "(0, Some(sm_80))");
        assert_eq!(on("sm_90", 13000), "(1, Some(sm_90a))");
        assert_eq!(on("sm_90", 12000), "(0, None)");
        assert_eq!(on("sm_120", 13000), "(0, None)");
        assert!(
            on("sm_70", 13000)
                .starts_with("the PTX is for sm_80 and sm_90a and sm_75, but the device is sm_70")
        );
    }

    #[test]
    fn options_decide_the_target() {
        let with = |options| outcome(&[("sm_80", 11080)], options, "sm_89", 13000);
        assert_eq!(with(JitOptions::new().target(sm("sm_86"))), "(0, Some(sm_86))");
        assert_eq!(with(JitOptions::new().target_from_context(true)), "(0, None)");
        assert_eq!(with(JitOptions::new().threads_per_block(256)), "(0, None)");
        assert!(
            with(JitOptions::new().target(sm("sm_75")))
                .contains("does not run on this sm_89 device")
        );
    }

    #[test]
    fn ptx_that_is_too_new_names_both_versions_and_the_driver() {
        assert_eq!(
            outcome(&[("sm_75", 13000)], JitOptions::new(), "sm_90", 12040),
            "the PTX is version 9.0, but this driver (CUDA 12.4) reads at most 8.4; \
             update the driver to 580 (CUDA 13.0), or build the PTX with an older compiler"
        );
    }
}
