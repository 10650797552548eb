"""The sandbox's default paths: credentials that it hides, toolchains that stay readable, and writable caches."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# The user's dot-files and application data are hidden by rule, and a tool may ask for them. These it may not.
CREDENTIALS = _names("""
    .ssh .gnupg .aws .azure .kube .docker/config.json .netrc .git-credentials .pypirc .pgpass .my.cnf .vault-token
    .password-store .oci .s3cfg .boto .mozilla .pki .1password .cargo/credentials .cargo/credentials.toml
    .gem/credentials .terraform.d/credentials.tfrc.json .cache/huggingface/token .cache/huggingface/stored_tokens
    .claude/.credentials.json .codex/auth.json .qwen/oauth_creds.json .gemini/oauth_creds.json
    .local/share/keyrings .local/share/kwalletd .local/share/python_keyring .local/share/uv/credentials
    Library/Keychains Library/Cookies .m2/settings.xml .m2/settings-security.xml .rye/credentials .bash_history
    .zsh_history .python_history .node_repl_history .psql_history .mysql_history .sqlite_history
    .local/share/fish/fish_history
""")
# In ~/.config.
CONFIG_CREDENTIALS = _names("""
    gh hub glab-cli gcloud git/credentials github-copilot op rclone doctl sops containers/auth.json
    google-chrome chromium BraveSoftware
""")
CARGO_CREDENTIALS = ("credentials", "credentials.toml")
SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/ssl/private", "/run/secrets")

# How the name of a .env file ends if it only shows what to fill in.
ENV_TEMPLATES = _names("example sample template dist defaults schema")
# Where no search for .env files goes.
NOT_PROJECTS = _names("node_modules site-packages __pycache__ venv target vendor")
SYSTEM_FOLDERS = _names("""
    /bin /boot /dev /etc /gnu /lib /lib32 /lib64 /nix /proc /run /sbin /snap /sys /usr /var/lib /var/cache /var/log
    /Applications /Library /System /opt/homebrew /private/etc
""")

# A path may start with one of these, which stands for the variable's value or else for its default.
BASES = {
    "{config}": ("XDG_CONFIG_HOME", ".config"),
    "{data}": ("XDG_DATA_HOME", ".local/share"),
    "{state}": ("XDG_STATE_HOME", ".local/state"),
    "{cache}": ("XDG_CACHE_HOME", ".cache"),
}
APPLICATION_DATA = ("~/Library", "~/AppData", "~/snap", *BASES)
APPLICATION_VARIABLES = ("APPDATA", "LOCALAPPDATA", "ZDOTDIR", "HISTFILE")
# Many programs share each of these, so no variable and no repository opens one as a whole.
SHARED = (
    *APPLICATION_DATA,
    *_names("~/.config ~/.cache ~/.local ~/.local/share ~/.local/state ~/.var ~/AppData/Local ~/AppData/Roaming"),
    "~/Library/Application Support",
)

# The exceptions, which stay readable.
TOOLCHAINS = _names("""
    ~/.local/bin ~/.local/lib ~/.local/include ~/.local/pipx ~/.pyenv ~/.virtualenvs ~/.venv ~/.venvs ~/.rye ~/.pixi
    {data}/uv {data}/pipx {data}/pypoetry/venv {data}/virtualenv {data}/virtualenvs {data}/hatch {data}/pdm
    {data}/jupyter/kernels ~/.conda/envs ~/.conda/pkgs ~/.conda/environments.txt ~/.mamba/envs ~/.mamba/pkgs
    {data}/mamba ~/.miniconda ~/.miniconda3 ~/.miniforge3 ~/.anaconda3 ~/.cargo ~/.rustup ~/.nvm {config}/nvm ~/.fnm
    {data}/fnm ~/.volta ~/.nodenv ~/.npm-global ~/.bun ~/.deno/bin {data}/pnpm ~/.yarn {config}/yarn/global ~/.node-gyp
    ~/.sdkman ~/.jdks ~/.jenv ~/.m2/wrapper ~/.m2/toolchains.xml ~/.gradle/jdks ~/.ivy2/cache ~/.sbt/boot ~/.konan
    {data}/coursier ~/.asdf {data}/mise {state}/mise ~/.proto ~/.rbenv ~/.rvm ~/.rubies ~/.gem/ruby {data}/gem ~/.goenv
    ~/.gvm ~/.ghcup ~/.cabal/packages ~/.cabal/store ~/.stack/programs ~/.stack/snapshots ~/.opam ~/.elan ~/.juliaup
    ~/.julia/juliaup ~/.julia/packages ~/.julia/artifacts ~/.julia/environments ~/.mix/archives ~/.hex/packages
    ~/.pub-cache/hosted ~/.dotnet/sdk ~/.dotnet/shared ~/.dotnet/host ~/.dotnet/packs ~/.dotnet/tools ~/.swiftly
    {data}/swiftly {config}/composer/vendor ~/.composer/vendor ~/.linuxbrew ~/.nix-profile {state}/nix ~/.guix-profile
    ~/.terraform.d/plugin-cache ~/.platformio/packages ~/.espressif ~/.fonts {data}/fonts ~/.terminfo
    {config}/git/ignore {config}/git/attributes ~/.gitignore ~/.gitignore_global ~/.gitattributes ~/.ignore
    {cache}/puppeteer {cache}/Cypress {cache}/electron {cache}/prisma {cache}/selenium {cache}/torch {cache}/coursier
    {cache}/mise {cache}/fontconfig {cache}/bazelisk {cache}/rattler {cache}/virtualenv
    ~/Library/Python ~/Library/Developer ~/Library/Java ~/Library/Android/sdk ~/Library/pnpm ~/Library/Fonts
    ~/Library/CloudStorage ~/AppData/Local/Programs
""")
INSTRUCTIONS = _names("~/.agents/skills ~/.hermes.md ~/.cursorrules ~/.cursor/rules")
ICLOUD_DRIVE = "~/Library/Mobile Documents/com~apple~CloudDocs"
TOOLCHAIN_VARIABLES = _names("""
    VIRTUAL_ENV PYENV_ROOT PYTHONPATH PIPX_HOME WORKON_HOME POETRY_HOME UV_TOOL_DIR UV_PYTHON_INSTALL_DIR CONDA_PREFIX
    MAMBA_ROOT_PREFIX CARGO_HOME RUSTUP_HOME NVM_DIR FNM_DIR VOLTA_HOME PNPM_HOME BUN_INSTALL NODE_PATH COREPACK_HOME
    JAVA_HOME SDKMAN_DIR MAVEN_HOME GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT GOROOT GOPATH GOBIN ASDF_DIR ASDF_DATA_DIR
    MISE_DATA_DIR RBENV_ROOT GEM_HOME GEM_PATH DOTNET_ROOT FLUTTER_ROOT PERL5LIB R_LIBS_USER PLAYWRIGHT_BROWSERS_PATH
    LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE
    CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT GIT_SSL_CAINFO
""")
BESIDE_PROGRAMS = _names("lib lib64 libexec include share versions pyvenv.cfg")

# Settings, which stay readable unless they hold a login. These have a variable that can name a copy without it.
REPLACEABLE_SETTINGS = {
    "PIP_CONFIG_FILE": ("~/.pip/pip.conf", "~/Library/Application Support/pip/pip.conf", "{config}/pip/pip.conf"),
    "NPM_CONFIG_USERCONFIG": ("~/.npmrc",),
}
SETTINGS = _names("""
    {config}/uv/uv.toml {config}/uv/.python-version {config}/pypoetry/config.toml {config}/ruff/ruff.toml
    {config}/ruff/pyproject.toml {config}/black {config}/mypy/config ~/.mypy.ini ~/.pylintrc ~/.flake8 ~/.isort.cfg
    ~/.pydistutils.cfg ~/.python-version ~/.condarc ~/.conda/.condarc ~/.mambarc ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml
    {config}/pnpm/rc ~/.nvmrc ~/.node-version ~/.prettierrc ~/.eslintrc ~/.eslintrc.json ~/.cargo/config
    ~/.cargo/config.toml ~/.rustfmt.toml {config}/go/env ~/.gradle/gradle.properties ~/.gradle/init.gradle ~/.gemrc
    ~/.bundle/config ~/.ruby-version {config}/composer/config.json ~/.tool-versions ~/.asdfrc {config}/mise/config.toml
    ~/.editorconfig ~/.clang-format ~/.bazelrc ~/.inputrc ~/.ripgreprc
""")
SETTINGS_VARIABLES = ("UV_CONFIG_FILE", "RIPGREP_CONFIG_PATH", "CONDARC")

# Services that hand out secrets, or run a command for whoever connects.
SOCKETS = _names("""
    /run/docker.sock /var/run/docker.sock /run/podman /run/containerd /run/dbus/system_bus_socket /run/systemd/private
    ~/.docker/run ~/.docker/desktop ~/.colima ~/.orbstack/run /run/WSL
""")
RUNTIME_SOCKETS = _names("bus systemd keyring gnupg gcr podman docker.sock ssh-agent.socket openssh_agent")
SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "CONTAINER_HOST", "TMUX")

# In a profile's home, all of which is hidden. The secrets are named because each may be a link to another place.
SECRETS = _names(".env auth.json keyring.json logins config.yaml state.db sessions cache")
CODE = ("plugins", "hooks")
READABLE = _names("skills scripts bin node SOUL.md cache/images cache/documents cache/audio")
READABLE_BY_THE_OWNER = ("memories", "cache/tool-output", "sessions/uploads", "cache/uploads")
SETTINGS_COPIES = "cache/settings-copies"
NEVER_A_WORKSPACE = (*SECRETS, *CODE, "profiles", "cron", "scripts", "logs", "pairing", "mcp-tokens", "checkpoints")

# The caches that commands may write to, by program.
# Only a folder that exists can be opened to a command, so these are made if the program is installed.
CACHES = {
    "pip": ("{cache}/pip",),
    "uv": ("{cache}/uv",),
    "poetry": ("{cache}/pypoetry",),
    "npm": ("~/.npm", "{cache}/node-gyp"),
    "yarn": ("{cache}/yarn", "~/.yarn/berry"),
    "pnpm": ("{cache}/pnpm", "~/.local/share/pnpm/store"),
    "bun": ("~/.bun/install/cache",),
    "deno": ("{cache}/deno",),
    "cargo": ("~/.cargo/registry", "~/.cargo/git"),
    "go": ("{cache}/go-build", "~/go/pkg"),
    "mvn": ("~/.m2/repository",),
    "gradle": ("~/.gradle/caches", "~/.gradle/daemon", "~/.gradle/native", "~/.gradle/wrapper"),
    "composer": ("{cache}/composer",),
    "dotnet": ("~/.nuget/packages",),
    "ccache": ("{cache}/ccache",),
}
OTHER_CACHES = _names("""
    {cache}/pre-commit {cache}/ms-playwright {cache}/huggingface/hub {cache}/node ~/.cargo/.package-cache
    ~/.cargo/.package-cache-mutate ~/.cargo/.global-cache ~/Library/Caches/org.swift.swiftpm ~/Library/Caches/CocoaPods
""")
CACHE_VARIABLES = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE", "GOCACHE", "GOMODCACHE")

ACCELERATORS = ("nvidia", "dri", "kfd", "dxg", "kvm")  # how their names in /dev start
