// SPDX-License-Identifier: GPL-2.0-only
/*
 * /sys/kernel/kbp: "attach", "detach", and a folder under "devices" for each attached device.
 *
 * A device's folder is removed under the RTNL lock, and removal waits for its readers and writers.
 * So they must not wait for that lock: they try it, and have the system call restarted.
 */
#include <linux/rtnetlink.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/sysfs.h>

#include "kbp.h"

static struct kobject *kbp_root;
static struct kobject *kbp_devices_folder;

static const char *const kbp_mode_names[] = {
	[KBP_MODE_KBP] = "kbp",
	[KBP_MODE_EE_KBP] = "ee-kbp",
};

static struct kbp_device *to_device(struct kobject *kobj)
{
	return container_of(kobj, struct kbp_device, kobj);
}

static int parse_mode(const char *text, struct kbp_settings *settings)
{
	int mode = sysfs_match_string(kbp_mode_names, text);

	if (mode < 0)
		return mode;
	settings->mode = mode;
	return 0;
}

static int parse_frequency_control(const char *text, struct kbp_settings *settings)
{
	return kstrtobool(text, &settings->frequency_control);
}

static int parse_linger_ns(const char *text, struct kbp_settings *settings)
{
	int error = kstrtou32(text, 10, &settings->linger_ns);

	return error ?: settings->linger_ns > KBP_MAX_LINGER_NS ? -ERANGE : 0;
}

struct setting_attribute {
	struct kobj_attribute base;
	int (*parse)(const char *text, struct kbp_settings *settings);
};

static ssize_t setting_store(struct kobject *kobj, struct kobj_attribute *attr, const char *buf,
			     size_t count)
{
	struct kbp_device *device = to_device(kobj);
	struct kbp_settings settings;
	int error;

	if (!rtnl_trylock())
		return restart_syscall();
	settings = device->settings;
	error = container_of(attr, struct setting_attribute, base)->parse(buf, &settings);
	if (!error)
		error = kbp_configure(device, settings);
	rtnl_unlock();
	return error ?: count;
}

static ssize_t mode_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", kbp_mode_names[to_device(kobj)->settings.mode]);
}

static ssize_t frequency_control_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", to_device(kobj)->settings.frequency_control);
}

static ssize_t linger_ns_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", to_device(kobj)->settings.linger_ns);
}

static ssize_t cpus_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%*pbl\n", cpumask_pr_args(&to_device(kobj)->cpus));
}

static ssize_t state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	bool hooked;

	if (!rtnl_trylock())
		return restart_syscall();
	hooked = kbp_is_hooked(to_device(kobj));
	rtnl_unlock();
	return sysfs_emit(buf, "%s\n", hooked ? "polling" : "waiting");
}

struct counter_attribute {
	struct kobj_attribute base;
	enum kbp_counter counter;
};

static ssize_t counter_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	enum kbp_counter counter = container_of(attr, struct counter_attribute, base)->counter;
	unsigned int cpu;
	u64 sum = 0;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(to_device(kobj)->counters, cpu)->value[counter]);
	return sysfs_emit(buf, "%llu\n", sum);
}

/* clang-format off */
#define READING(name) (&(struct kobj_attribute)__ATTR_RO(name).attr)
#define SETTING(name) (&(struct setting_attribute){ \
	__ATTR(name, 0644, name##_show, setting_store), parse_##name }.base.attr)
#define COUNTER(name, counter) (&(struct counter_attribute){ \
	__ATTR(name, 0444, counter_show, NULL), counter }.base.attr)
/* clang-format on */

static struct attribute *kbp_device_attrs[] = {
	SETTING(mode),
	SETTING(frequency_control),
	SETTING(linger_ns),
	READING(cpus),
	READING(state),
	COUNTER(packets, KBP_PACKETS),
	COUNTER(polls, KBP_POLLS),
	COUNTER(sleeps, KBP_SLEEPS),
	COUNTER(wakeups, KBP_WAKEUPS),
	COUNTER(linger_hits, KBP_LINGER_HITS),
	COUNTER(frequency_changes, KBP_FREQUENCY_CHANGES),
	COUNTER(frequency_errors, KBP_FREQUENCY_ERRORS),
	COUNTER(rehooks, KBP_REHOOKS),
	NULL,
};
ATTRIBUTE_GROUPS(kbp_device);

static void kbp_device_release(struct kobject *kobj)
{
	free_percpu(to_device(kobj)->counters);
	kfree(to_device(kobj));
}

static const struct kobj_type kbp_device_type = {
	.release = kbp_device_release,
	.sysfs_ops = &kobj_sysfs_ops,
	.default_groups = kbp_device_groups,
};

/* kobject_put() frees the result. */
struct kbp_device *kbp_device_alloc(void)
{
	struct kbp_device *device = kzalloc(sizeof(*device), GFP_KERNEL);

	if (!device)
		return NULL;
	kobject_init(&device->kobj, &kbp_device_type);
	device->counters = alloc_percpu(struct kbp_counters);
	if (device->counters)
		return device;
	kobject_put(&device->kobj);
	return NULL;
}

int kbp_device_publish(struct kbp_device *device)
{
	return kobject_add(&device->kobj, kbp_devices_folder, "%s", device->netdev->name);
}

/* Takes "DEVICE CPU-LIST", such as "eth0 2-3". */
static ssize_t attach_store(struct kobject *kobj, struct kobj_attribute *attr, const char *buf,
			    size_t count)
{
	size_t name_length = strcspn(buf, " ");
	char name[IFNAMSIZ];
	cpumask_var_t cpus;
	int error;

	if (name_length >= sizeof(name) || !buf[name_length])
		return -EINVAL;
	strscpy(name, buf, name_length + 1);
	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;

	error = cpulist_parse(buf + name_length + 1, cpus);
	if (!error) {
		rtnl_lock();
		error = kbp_attach(name, cpus);
		rtnl_unlock();
	}
	free_cpumask_var(cpus);
	return error ?: count;
}

static ssize_t detach_store(struct kobject *kobj, struct kobj_attribute *attr, const char *buf,
			    size_t count)
{
	char name[IFNAMSIZ + 1];
	int error;

	if (strscpy(name, buf, sizeof(name)) < 0)
		return -EINVAL;
	rtnl_lock();
	error = kbp_detach(strim(name));
	rtnl_unlock();
	return error ?: count;
}

static struct kobj_attribute attach_attribute = __ATTR_WO(attach);
static struct kobj_attribute detach_attribute = __ATTR_WO(detach);

static const struct attribute *kbp_root_attrs[] = {
	&attach_attribute.attr,
	&detach_attribute.attr,
	NULL,
};

int kbp_sysfs_init(void)
{
	int error = -ENOMEM;

	kbp_root = kobject_create_and_add("kbp", kernel_kobj);
	if (kbp_root)
		kbp_devices_folder = kobject_create_and_add("devices", kbp_root);
	if (kbp_devices_folder)
		error = sysfs_create_files(kbp_root, kbp_root_attrs);
	if (error)
		kbp_sysfs_exit();
	return error;
}

/* After this nothing more can be attached. */
void kbp_sysfs_close(void)
{
	sysfs_remove_files(kbp_root, kbp_root_attrs);
}

void kbp_sysfs_exit(void)
{
	kobject_put(kbp_devices_folder);
	kobject_put(kbp_root);
}
