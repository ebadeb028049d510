// Naming, splitting, merging and dropping a whole cluster.
const nameCluster = (label) => change("name_cluster", { cluster: view.label, label }, `Named ${label}.`);

async function mergeCluster(into) {
  await change("merge_cluster", { cluster: view.label, into }, `Merged into ${into}.`);
  await openView({ label: into });
}

Object.assign(AT_ONCE, {
  nameCluster() {
    const isCluster = (label) => label !== view.label && label !== "noise" && groups.some((group) => group.label === label);
    askLabel("Name the whole cluster", (label) => (isCluster(label) ? mergeCluster : nameCluster)(label), { expectsNew: true });
  },
  mergeCluster() {
    const classes = groups.filter(({ label }) => label !== view.label).map(({ label, name }) => [label, name, ""]);
    askLabel("Merge into which cluster?", mergeCluster, { classes, mayBeNew: false });
  },
});
Object.assign(ACTIONS, {
  dropCluster: () => change("name_cluster", { cluster: view.label, label: "noise" }, "Dropped as noise."),
  async splitCluster() {
    const before = groups.map(({ label }) => label);
    say("Listening to the cluster…");
    await change("split_cluster", { cluster: view.label }, "Split.");
    const { label, size } = groups.find((group) => !before.includes(group.label));
    await openView({ label });
    say(`Split: these ${size.toLocaleString()} are now ${label}. Undo joins them again.`);
  },
});
