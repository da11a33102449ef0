package faults

// withoutScenario lists the commands that write nothing of their own, and those that need a hub.
var withoutScenario = []string{
	"diff", "verify", "log", "show", "blame", "cat", "web", "op", "completion", "version", "mcp",
	"agent diff", "agent list", "bookmark list", "workspace list", "remote list", "runner list", "identity show", "identity delegate list",
	"policy show", "policy explain", "vault status", "role who", "proposal list", "proposal show",
	"account", "token", "hub",
}

// files has text, a directory, a link and a program. $W/large is too large to be kept in the tables.
const files = `
head -c 70000 /dev/urandom > $W/large
seq 9 > a; seq 9 > b; mkdir src; seq 2000 > src/long; echo gone > src/gone; ln -s a link; echo true > run; chmod +x run
echo '*.log' > .gitignore
`

// sweeping changes files in every way, in the current directory.
const sweeping = `edit a 9 nine; edit src/long 1500 changed; rm src/gone link; ln -s b link; mkdir -p new/deep; cp $W/large new/deep/large; chmod -x run`

const project = files + "oxy init\n"

// branched is on main, with an uncommitted edit in a file that topic changes.
const branched = project + `
oxy bookmark create topic; oxy switch topic; ` + sweeping + `; oxy commit -m Sweeping
oxy switch main; edit b 1 one; oxy commit -m First; edit b one uno; oxy commit -m Second
edit a 1 uncommitted; echo new > untracked
`

// coding starts an agent that has committed, and has edits and an ignored file.
const coding = `
oxy agent start coder; cd .oxy/agents/coder; ` + sweeping + `; oxy commit -m Sweeping
edit b 5 unsaved; echo new > notes; echo kept > build.log; cd $W/repo
edit a 1 uncommitted
`

const checkout = files + "git init -q -b main; git add .; git commit -qm First\n"

// reviewed lets a reviewer sign, and has policy.toml ask for both people on release.
const reviewed = `
as reviewer; oxy identity export > $W/reviewer; as owner; oxy identity import $W/reviewer
id() { oxy identity show $1 | sed -n 's/^  ID  *\([0-9a-f]*\).*/\1/p'; }
OWNER=$(id owner) REVIEWER=$(id reviewer)
cat > $W/policy.toml <<END
roots = ["$OWNER"]
[[rules]]
pattern = "release"
keys = ["$OWNER", "$REVIEWER"]
threshold = 2
require = "signed"
[[rules]]
pattern = "main"
keys = ["$OWNER"]
runners = ["$OWNER"]
agent_work = { approvals = 1, receipts = ["test"] }
[[rules]]
pattern = "**"
keys = ["$OWNER"]
delegates = "any"
rewrite = true
END
`

// shared has a vault, and a teammate with a clone of it.
const shared = project + `
URL=$(oxy --json vault init $W/vault | field url); oxy push
OWNER=$(oxy --json runner pair | field for)
echo "URL=$URL OWNER=$OWNER" > $W/vars
as teammate; oxy vault device request $URL > $W/request; as owner; oxy vault device add $W/request
as teammate; oxy clone $URL $W/theirs; as owner
`

const (
	people    = `oxy identity show --all`
	inGit     = `git log --format=%s --all --not --glob=refs/oxy; git branch; git status --porcelain; git fsck --no-dangling --no-progress`
	members   = `oxy vault status --check | grep -v event | sed 's/revoked here.*//'`
	remote    = `as teammate; oxy -C $W/theirs fetch -q > /dev/null; oxy -C $W/theirs bookmark list --remote`
	roles     = `oxy --json role who | sed 's/"\(event\|head\|sequence\)":[0-9]*//g'`
	proposal  = `oxy --json proposal show 1 | sed 's/"event":[0-9]*//g'`
	settings  = `sed "s/$(echo $PATH | cut -d: -f1 | tr / .)//" .claude/settings.local.json 2> /dev/null | cksum`
	proposing = coding + `oxy proposal open coder -m Title;`
	holding   = `oxy role register deployer; echo secret > $W/secret;`
	sealing   = holding + `oxy role challenge deployer; oxy role answer deployer;`
	toolCall  = `echo '{"hook_event_name":"PostToolUse","cwd":"'$PWD'","tool_name":"Edit","tool_input":{"file_path":"'$PWD'/b"}}' > $W/event`
	newcomer  = `as newcomer; oxy --json identity export > /dev/null; echo $?`
	recovered = `as replacement; { oxy clone $URL $W/tmp/clone && cd $W/tmp/clone && touch new && oxy commit -m New; } > /dev/null 2>&1; [ $? = 0 ] && echo works; rm -rf $W/tmp/clone`
)

// A fixture is a world that several scenarios start from.
type fixture struct {
	name, script string
	scenarios    []scenario
}

var fixtures = []fixture{
	{"new", files, []scenario{
		{name: "init", setup: `cp $W/large large`, command: `oxy init`},
		{name: "identity export", setup: `oxy init`, command: `as newcomer; oxy identity export`, look: newcomer},
		{name: "init beside git", setup: `git init -q -b main; git add .; git commit -qm First; edit a 1 uncommitted`, command: `oxy init`,
			look: `[ -f .oxy/store.db ] && oxy log > /dev/null 2>&1 && git clean -ndx; git status --porcelain -uno`},
	}},
	{"history", branched, []scenario{
		{name: "commit", setup: `cp $W/large large`, command: `oxy commit -m Third`},
		{name: "status catches up", setup: `oxy workspace add $W/second; cd $W/second; edit b 9 nine; oxy commit -m Elsewhere`, command: `oxy status`},
		{name: "switch", command: `oxy switch topic`},
		{name: "switch many files", setup: `oxy switch topic; mkdir many; for i in $(seq 300); do echo $i > many/$i; done; oxy commit -m Many many; oxy switch main`, command: `oxy switch topic`, long: true},
		{name: "merge", command: `oxy merge topic`},
		{name: "pick", command: `oxy pick 'description(Sweeping)'`},
		{name: "revert", command: `oxy revert 'description(Second)'`},
		{name: "restore", command: `oxy restore a untracked`},
		{name: "resolve", setup: `edit a 9 rival; oxy commit -m Rival; oxy merge topic`, command: `oxy resolve --take 1 a`},
		{name: "fold", command: `oxy fold -r 'description(First) | description(Second)' -m Both`},
		{name: "squash", command: `oxy squash 'description(Second)' --into 'description(First)'`},
		{name: "seal", command: `oxy seal 'description(First)'`, look: `oxy --json verify | grep -c 'seals":..,\|seals":..}'`},
		{name: "tag", command: `oxy tag v1`, look: `oxy tag`},
		{name: "bookmark create", command: `oxy bookmark create other`},
		{name: "bookmark delete", command: `oxy bookmark delete topic`},
		{name: "bookmark rename", command: `oxy bookmark rename topic other`},
		{name: "undo", setup: `oxy merge topic`, command: `oxy undo`},
		{name: "undo a restore", setup: `oxy restore a untracked`, command: `oxy undo`},
		{name: "redo", setup: `oxy merge topic; oxy undo`, command: `oxy redo`},
		{name: "workspace add", command: `oxy workspace add $W/second`},
		{name: "workspace remove", setup: `oxy workspace add $W/second; echo new > $W/second/notes`, command: `oxy workspace remove second`},
		{name: "undo a removal", setup: `oxy workspace add $W/second; echo new > $W/second/notes; oxy workspace remove second`, command: `oxy undo`},
		{name: "gc", setup: `oxy bookmark create old; oxy bookmark delete old`, command: `oxy gc --keep 0`},
		{name: "fsck", command: `oxy fsck --rebuild`},
		{name: "clone a directory", command: `oxy clone . $W/copy`},
		{name: "git export", setup: `git init -q --bare -b main $W/out.git`, command: `oxy git export $W/out.git --from topic --branch main`, look: `cd $W/out.git; git log --all --format=%s; git fsck --no-dangling --no-progress`},
		{name: "git import", setup: `git init -q -b main $W/in; cd $W/in; cp $W/large .; git add .; git commit -qm One; seq 5 > c; git add .; git commit -qm Two`, command: `oxy git import $W/in --into imported`},
	}},
	{"agents", project + coding, []scenario{
		{name: "agent start", command: `oxy agent start second`, look: people},
		{name: "agent start elsewhere", command: `oxy agent start second --dir $W/second`},
		{name: "agent commit", command: `cd .oxy/agents/coder; oxy commit -m More`},
		{name: "agent run", command: `oxy agent run coder --unconfined -m Ran -- true`},
		{name: "agent sync", setup: `edit b 1 one; oxy commit -m First`, command: `oxy agent sync coder`},
		{name: "agent drop", command: `oxy agent drop coder`, look: `oxy agent restore coder > /dev/null 2>&1 && D=1; cd .oxy/agents/coder; cat b notes build.log; cd $W/repo; [ -z "$D" ] || oxy agent drop coder > /dev/null`},
		{name: "agent restore", setup: `oxy agent drop coder`, command: `oxy agent restore coder`},
		{name: "gc of a dropped agent", setup: `oxy agent drop coder`, command: `oxy gc --keep 0`},
		{name: "land", command: `oxy land coder`},
		{name: "land a fold", setup: `oxy -C .oxy/agents/coder commit -m More`, command: `oxy land coder --fold -m Folded`},
		{name: "hook install", command: `oxy hook install claude`, look: settings},
		{name: "hook uninstall", setup: `oxy hook install claude`, command: `oxy hook uninstall claude`, look: settings},
		{name: "hook run", setup: `oxy hook install claude; edit b 1 one;` + toolCall, command: `oxy hook run < $W/event`},
	}},
	{"trust", project + coding + reviewed, []scenario{
		{name: "identity import", setup: `as other; oxy identity export > $W/other`, command: `oxy identity import $W/other`, look: people},
		{name: "identity edit", command: `oxy identity edit --email owner@example.com`, look: people},
		{name: "identity rotate", command: `oxy identity rotate`, look: `oxy identity show | grep -ci 'owner key'; oxy op log | grep -c rotate; oxy identity edit > /dev/null; oxy approve coder > /dev/null; echo $?`},
		{name: "identity revoke", command: `oxy identity revoke coder`, look: people},
		{name: "delegate add", command: `oxy identity delegate add helper`, look: people + `| grep -c helper; oxy agent start probe --as helper > /dev/null 2>&1 && oxy -C .oxy/agents/probe tag > /dev/null && oxy agent drop probe > /dev/null; echo $?`},
		{name: "delegate remove", command: `oxy identity delegate remove coder`, look: people},
		{name: "policy set", command: `oxy policy set $W/policy.toml`, look: `oxy policy show`},
		{name: "approve", setup: `oxy policy set $W/policy.toml`, command: `oxy approve coder`, look: `oxy policy explain coder`},
		{name: "receipt", setup: `oxy policy set $W/policy.toml`, command: `oxy receipt test coder --unconfined -- true`, look: `oxy policy explain coder`},
		{name: "cosign", setup: `oxy bookmark create release; oxy policy set $W/policy.toml; ! oxy land coder --into release`, command: `as reviewer; oxy cosign release`},
	}},
	{"beside git", checkout + "oxy init\n", []scenario{
		{name: "absorb", setup: sweeping + `; git add .; git commit -qm Sweeping; edit b 1 one`, command: `oxy commit -m Own`, look: inGit, steps: true},
		{name: "agent start", command: `oxy agent start coder`, look: `[ -z "$(oxy agent list -q)" ] || git -C .oxy/agents/coder status --porcelain -b`},
		{name: "agent sync", setup: coding + `git commit -qam Second; oxy commit -m None`, command: `oxy agent sync coder`,
			look: `cd .oxy/agents/coder; oxy commit -m None link > /dev/null; git status --porcelain; git log --format=%s`},
		{name: "agent drop", setup: coding, command: `oxy agent drop coder`},
		{name: "land", setup: coding, command: `oxy land coder`, look: `oxy commit -m None link > /dev/null;` + inGit},
		{name: "switch", setup: `git switch -qc topic; ` + sweeping + `; git add .; git commit -qm Sweeping; oxy commit -m None; git switch -q main; oxy commit -m None; edit a 1 uncommitted`,
			command: `oxy switch topic`, look: `oxy commit -m None link > /dev/null;` + inGit},
	}},
	{"remotes", shared, []scenario{
		{name: "vault init", command: `oxy vault init $W/second --remote second`, look: `oxy remote list`},
		{name: "remote add", setup: `oxy remote remove origin`, command: `oxy remote add origin $URL`, look: `oxy remote list`},
		{name: "remote remove", command: `oxy remote remove origin`, look: `oxy remote list`},
		{name: "push", setup: sweeping + `; oxy commit -m Sweeping`, command: `oxy push`, look: remote},
		{name: "fetch", setup: sweeping + `; oxy commit -m Sweeping; oxy push`, command: `as teammate; cd $W/theirs; oxy fetch`, look: `oxy -C $W/theirs bookmark list --remote`},
		{name: "pull", setup: sweeping + `; oxy commit -m Sweeping; oxy push; edit $W/theirs/a 1 uncommitted`, command: `as teammate; cd $W/theirs; oxy pull`},
		{name: "clone", setup: sweeping + `; oxy commit -m Sweeping; oxy push`, command: `oxy clone $URL $W/copy`},
		{name: "vault rotate", command: `oxy vault rotate`, look: members},
		{name: "vault prune", setup: `cp $W/large .; oxy commit -m Large; oxy push; mkdir -p $W/vault/chunks/00; echo left > $W/vault/chunks/00/$(printf %064d 1)`,
			command: `oxy vault prune`, look: `oxy vault status --check > /dev/null && oxy vault prune --dry-run`},
		{name: "vault repair", setup: losing, command: `oxy vault repair $LOST`, look: members},
		{name: "device request", command: `as newcomer; oxy vault device request $URL`,
			look: `ls $W/keys/newcomer/vaults 2> /dev/null | grep -q '^at-' && { ` + newcomer + `; }`},
		{name: "device add", setup: `as newcomer; oxy vault device request $URL > $W/request`, command: `oxy vault device add $W/request`, look: members},
		{name: "delegate request", setup: secondDevice, command: `as laptop; cd $W/laptop; oxy identity delegate request cloud`,
			look: `oxy -C $W/laptop op log | grep -c 'request a key'`, steps: true},
		{name: "device revoke", command: `oxy vault device revoke teammate`, look: members},
		{name: "member role", command: `oxy vault member role teammate reader`, look: members},
		{name: "member remove", command: `oxy vault member remove teammate`, look: members},
		{name: "recovery create", command: `oxy vault recovery create -o $W/recovery`, finish: `rm -f $W/recovery; oxy vault recovery create -o $W/recovery`,
			look: `oxy vault status | grep -q 'no recovery key' || wc -c < $W/recovery`},
		{name: "recovery use", setup: `oxy vault recovery create -o $W/recovery`, command: `as replacement; cd $W; oxy vault recovery use $URL $W/recovery`, look: recovered},
		{name: "backup", setup: `echo words > $W/passphrase`, command: `oxy vault backup $W/backup --passphrase-file $W/passphrase`, look: `[ -e $W/backup ] && wc -c < $W/backup`},
		{name: "restore", setup: `echo words > $W/passphrase; oxy vault backup $W/backup --passphrase-file $W/passphrase`,
			command: `as replacement; cd $W; oxy vault restore $W/backup --passphrase-file $W/passphrase`, look: recovered},
	}},
	{"roles", shared, []scenario{
		{name: "role register", command: `oxy role register deployer`, look: roles},
		{name: "role challenge", setup: holding, command: `as teammate; cd $W/theirs; oxy role challenge deployer`, look: roles},
		{name: "role answer", setup: holding + `as teammate; oxy -C $W/theirs role challenge deployer`, command: `oxy role answer deployer`, look: roles},
		{name: "role request", setup: holding, command: `oxy role request deployer --write token=deploy`, look: roles},
		{name: "role relay", setup: `oxy agent start coder; oxy push; oxy -C .oxy/agents/coder role register deployer > $W/record`, command: `oxy role relay $W/record`, look: roles},
		{name: "role seal", setup: sealing, command: `oxy role seal deployer $W/secret --need deploy`, look: roles},
		{name: "role open", setup: sealing + `oxy role seal deployer $W/secret --need deploy > $W/ticket`, command: `oxy role open $W/ticket -o $W/opened`, look: `cat $W/opened`},
		{name: "role retire", setup: holding, command: `oxy role retire deployer`, look: roles},
		{name: "role rotated", setup: sealing + `oxy role seal deployer $W/secret --name token --need deploy; oxy role retire deployer`, command: `oxy role rotated token`, look: roles},
	}},
	{"proposals", shared + proposing, []scenario{
		{name: "proposal open", setup: `oxy proposal close 1`, command: `oxy proposal open coder -m Again`, look: `oxy proposal list`},
		{name: "proposal update", setup: `oxy -C .oxy/agents/coder commit -m More`, command: `oxy proposal update 1 -m Better`, look: `oxy --json proposal list | field title`},
		{name: "proposal comment", command: `oxy proposal comment 1 Fine`, look: proposal},
		{name: "proposal review", command: `oxy proposal review 1 -m Fine`, look: proposal},
		{name: "proposal approve", command: `oxy proposal approve 1`, look: proposal},
		{name: "proposal intend", command: `oxy proposal intend 1`, look: proposal},
		{name: "proposal close", command: `oxy proposal close 1`, look: proposal},
		{name: "proposal land", command: `oxy proposal land 1`, look: `oxy --json proposal show 1 | field state`, steps: true, finish: `oxy proposal land 1 || oxy push`},
		{name: "runner pair", setup: pairing, command: `oxy runner pair $CODE --fingerprint $PRINT`, look: `oxy runner list`},
		{name: "runner remove", setup: pairing + paired, command: `oxy runner remove ci`, look: members},
		{name: "runner run", setup: pairing + paired + jobs, command: `as runner; cd $W/ci; oxy runner run --once --unconfined`, look: `oxy --json proposal show 1 | grep -c '"passed":true'`},
	}},
}

const (
	losing = `find $W/vault -type f > $W/had; oxy clone $URL $W/other; cd $W/other; cp $W/large .; oxy commit -m Large; oxy push
find $W/vault/chunks -type f | grep -vFf $W/had | xargs rm; echo LOST=$(ls $W/vault/events/0 | wc -l) >> $W/vars`
	secondDevice = `as laptop; oxy vault device request $URL --for $OWNER --name laptop > $W/request; as owner; oxy vault device add $W/request --role admin
as laptop; oxy clone $URL $W/laptop; as owner`
	pairing = `as runner; oxy --json runner pair $URL --for $OWNER --name ci > $W/pairing; as owner
echo "CODE=$(field code < $W/pairing) PRINT=$(field fingerprint < $W/pairing)" >> $W/vars; . $W/vars
`
	paired = `oxy runner pair $CODE --fingerprint $PRINT
`
	jobs = `printf '[jobs.test]\ncommand = ["true"]\n' > .oxyjobs.toml; oxy commit -m Jobs .oxyjobs.toml
printf 'roots = ["%s"]\n[[rules]]\npattern = "**"\nkeys = ["%s"]\ndelegates = "any"\nrunners = ["%s"]\n' $OWNER $OWNER $(field key < $W/pairing) > $W/policy.toml
oxy policy set $W/policy.toml; oxy push; as runner; oxy clone $URL $W/ci
`
)
