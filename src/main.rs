fn main() -> std::process::ExitCode {
    whylag::cli::main()
}
