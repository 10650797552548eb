"""The places that the boundary knows by name."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# In the user's home.
CREDENTIALS = _names("""
    .ssh .gnupg .aws .azure .kube .docker/config.json .netrc .git-credentials .pypirc .pgpass .my.cnf .vault-token
    .password-store .oci .s3cfg .boto .mozilla .pki .1password .cargo/credentials .cargo/credentials.toml
    .gem/credentials .terraform.d/credentials.tfrc.json .cache/huggingface/token .cache/huggingface/stored_tokens
    .claude/.credentials.json .codex/auth.json .qwen/oauth_creds.json .gemini/oauth_creds.json
    .local/share/keyrings .local/share/kwalletd .local/share/python_keyring .local/share/uv/credentials
    Library/Keychains Library/Cookies
""")
# In ~/.config.
CONFIG_CREDENTIALS = _names("""
    gh hub glab-cli gcloud git/credentials github-copilot op rclone doctl sops containers/auth.json
    google-chrome chromium BraveSoftware
""")
SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/ssl/private", "/run/secrets")

# Services that hand out secrets, or run a command for whoever connects.
SOCKETS = _names("""
    /run/docker.sock /var/run/docker.sock /run/podman /run/containerd /run/dbus/system_bus_socket /run/systemd/private
    ~/.docker/run ~/.docker/desktop ~/.colima ~/.orbstack/run
""")
RUNTIME_SOCKETS = _names("bus systemd keyring gnupg gcr podman docker.sock ssh-agent.socket openssh_agent")
SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "CONTAINER_HOST", "TMUX")

# In a profile's home, all of which is hidden. The secrets are named because each may be a link to another place.
SECRETS = _names(".env auth.json keyring.json logins config.yaml state.db sessions cache")
CODE = ("plugins", "hooks")
READABLE = _names("""
    skills scripts bin node SOUL.md memories cache/tool-output cache/images cache/documents cache/audio
""")
NEVER_A_WORKSPACE = (*SECRETS, *CODE, "profiles", "cron", "scripts", "logs", "pairing", "mcp-tokens", "checkpoints")

# By program. Only a folder that exists can be opened to a command, so these are made if the program is installed.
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
    ~/.cargo/.package-cache-mutate ~/.cargo/.global-cache ~/Library/Caches
""")
CACHE_VARIABLES = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE", "GOCACHE", "GOMODCACHE")

ACCELERATORS = ("nvidia", "dri", "kfd", "dxg", "kvm")  # how their names in /dev start
