"""A small corpus of synthetic signers on disk."""

from paraph.drivers.formats import write_signature
from paraph.simulator.signers import Signer


def write_corpus(folder, seeds, genuine, forgeries):
    """Returns the manifest's path. Each forgery is by a forger of its own."""
    rows = ["path,format,writer,label,session,forger"]
    for seed in seeds:
        signer = Signer(seed)
        for n in range(genuine):
            write_signature(folder / f"{seed}-g{n}.csv", signer.sign(n))
            rows.append(f"{seed}-g{n}.csv,csv,w{seed},genuine,1,")
        for n in range(forgeries):
            write_signature(folder / f"{seed}-f{n}.csv", signer.forge(n))
            rows.append(f"{seed}-f{n}.csv,csv,w{seed},forgery,,{n}")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
    return folder / "manifest.csv"
