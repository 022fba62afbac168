{#- The first lines of a kernel whose grid has the batch in z. -#}
{% if first_expert is defined %}
    if is_elsewhere(group.z) {
        return;
    }
{% endif %}
