//! Kafka's jars, resolved by Maven, and a Java that can run them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::Result;
use crate::files;
use crate::install::{Package, beside, fill_cache, is_cached, path_for, run};
use crate::service::Progress;

const DEFAULT_VERSION: &str = "4.1.1";
const OLDEST_JAVA: u32 = 17;

const JAVA: Package = Package {
    title: "Java 17 or later",
    program: "java",
    conda: "openjdk=21",
    apt: "default-jre-headless",
    other_dirs: &|| files::entries("/usr/lib/jvm").iter().map(|home| home.join("bin")).collect(),
    suits: is_recent,
};

const MAVEN: Package =
    Package { title: "Maven", program: "mvn", conda: "maven", apt: "maven", other_dirs: &Vec::new, suits: |_| true };

pub(super) struct Jars {
    java: PathBuf,
    dir: PathBuf,
}

impl Jars {
    pub fn provide(version: Option<&str>, progress: Progress) -> Result<Self> {
        let version = version.unwrap_or(DEFAULT_VERSION);
        let java = JAVA.provide(progress)?;
        let dir = files::cache_dir()?.join(format!("kafka-{version}"));
        if !is_cached(&dir) {
            let maven = MAVEN.provide(progress)?;
            progress(&format!("downloading Kafka {version} with Maven"));
            fill_cache(&dir, || download(&maven, &java, version, &dir))?;
        }
        Ok(Self { java, dir })
    }

    /// Java with the jars on its class path. The caller adds the main class.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.java);
        command.args(["-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp"]);
        command.arg(self.dir.join("libs/*"));
        command
    }
}

fn download(maven: &Path, java: &Path, version: &str, dir: &Path) -> Result<()> {
    files::create_dir(dir)?;
    files::write_private(&dir.join("pom.xml"), include_str!("pom.xml"))?;
    run(Command::new(maven)
        .current_dir(dir)
        // Without JAVA_HOME, which may name an older one, Maven takes the first Java on the PATH.
        .env_remove("JAVA_HOME")
        .env("PATH", path_for(&beside(java, "java")))
        .args(["--quiet", "--batch-mode", "-DoutputDirectory=libs", &format!("-Dkafka.version={version}")])
        // Not ~/.m2: Java takes the home folder from the user database, where a container's user may have none.
        .arg("-Dmaven.repo.local=repository")
        .arg("org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"))?;
    files::remove(&dir.join("repository"))
}

fn is_recent(java: &Path) -> bool {
    let output = Command::new(java).arg("-version").stdin(Stdio::null()).output();
    output.is_ok_and(|output| major_version(&String::from_utf8_lossy(&output.stderr)) >= Some(OLDEST_JAVA))
}

fn major_version(banner: &str) -> Option<u32> {
    banner.split_once("version \"")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::major_version;

    #[test]
    fn the_version_is_read_from_any_banner() {
        assert_eq!(major_version("openjdk version \"17.0.15\" 2025-04-15"), Some(17));
        assert_eq!(major_version("Picked up JAVA_TOOL_OPTIONS: -Da=\"1\"\nopenjdk version \"25-ea\""), Some(25));
        assert_eq!(major_version("java version \"1.8.0_452\""), Some(1));
        assert_eq!(major_version("Unable to locate a Java Runtime."), None);
    }
}
