package lab

import (
	"context"
	"embed"
	"io/fs"
	"os"

	"github.com/shakedown/shakedown/internal/env/maven"
)

// javaAddon runs a pinned set of jars. The script scripts/NAME.sh makes its layer, which also
// gets the files in settings.
func javaAddon(name, title, version string, settings embed.FS) addon {
	java := debianTree("java-debian", "Java 17", "openjdk-17-jdk-headless", "busybox-static", "bash-static")
	inputs := digest("scripts/java.sh", "scripts/"+name+".sh")
	paths, _ := fs.Glob(settings, "*")
	for _, path := range paths {
		data, _ := settings.ReadFile(path)
		inputs = append(inputs, path, string(data))
	}
	server := newPart(name+"-layer", "", inputs, []part{java, jars(name, title, version)}, func(ctx context.Context, dir string, needed []string) error {
		if err := unpack("scripts", dir+"/scripts"); err != nil {
			return err
		}
		if err := os.CopyFS(dir+"/root/opt/"+name, settings); err != nil {
			return err
		}
		return run(ctx, dir, "unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "bash", dir+"/scripts/"+name+".sh", needed[0], needed[1])
	})
	images := newPart(name+"-images", "", []string{imageRecipe}, []part{java, server}, func(ctx context.Context, dir string, needed []string) error {
		spec, err := debian(needed[0]).shellImage(ctx, "shakedown.local/"+name+":"+version, nil)
		if err != nil {
			return err
		}
		spec.Layers = layerFiles(needed[1:])
		return saveImages(dir, spec)
	})
	return addon{images: images, borrowed: map[string]string{"scripts/java.sh": "java.sh"}}
}

func jars(name, title, version string) part {
	set, err := maven.Open(name + "-" + version)
	if err != nil {
		panic(err)
	}
	summary := title + " " + version + ", from Maven Central by mvn, which keeps a copy in its own repository"
	if !maven.Installed() {
		summary = "maven and Java, on this machine itself, with apt-get\n" + summary
	}
	return part{set.Entry(), summary, set.Build}
}
