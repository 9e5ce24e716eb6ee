## The frame

skip = Saltar al contenido
sections = Secciones
console = Consola
read-only = Solo lectura
sign-out = Cerrar sesión
times-in-utc = Las horas están en UTC.
environment = Entorno
environment-live = Producción
environment-test = Pruebas
environment-note-live = Eventos y webhooks reales.
environment-note-test = Nada de aquí llega a producción.
language = Idioma
language-en = English
language-es = Español
tab-webhooks = Webhooks
tab-deliveries = Entregas
tab-failures = Fallos
tab-guide = Guía
tab-settings = Ajustes
tab-overview = Resumen
tab-tenants = Clientes
tab-failing = Con fallos
tab-notices = Avisos
tab-keys = Claves
tab-audit = Auditoría
tab-branding = Marca

## Words of many pages

save = Guardar
cancel = Cancelar
edit = Editar
delete = Eliminar
search = Buscar
clear = Limpiar
any = Cualquiera
see-all = Ver todo
manage = Gestionar
details = Detalles
id = ID
name = Nombre
created = Creación
attempts = Intentos
since = Desde (UTC)
until = Hasta (UTC)
copy = Copiar
copied = Copiado
pages = Páginas
newest = Más recientes
older = Anteriores
go-back = Volver
shown-once = Copia este valor ahora y guárdalo en un lugar seguro. No volverá a mostrarse.
secret-saved = Ya lo he guardado
notify-email = Correo para avisos
health = Estado
health-active = Activo
health-failing = Con fallos
health-disabled = Desactivado
health-listener = En escucha
time-now = ahora mismo
time-ago = hace { $distance }
time-in = dentro de { $distance }

## Charts

chart-succeeded = Correctos
chart-failed = Fallidos
chart-counts = Correctos: { $succeeded }, fallidos: { $failed }
chart-latency = Tiempo de respuesta (ms)
chart-mean = Media
chart-empty = No hay intentos en este periodo
chart-empty-help = Los éxitos, los fallos y los tiempos de respuesta aparecerán aquí al enviarse eventos. Los envíos de prueba no cuentan.

## What a form achieved

done-saved = Cambios guardados.
done-saved-without-headers = Cambios guardados. Se han quitado las cabeceras personalizadas guardadas, porque nunca se envían a un host nuevo: vuelve a escribirlas si las necesita.
done-signed-out = Has cerrado la sesión.
done-enabled = El webhook está activo.
done-enabled-and-replayed = El webhook está activo y se le está reenviando lo que no recibió.
done-webhook-deleted = Se ha eliminado el webhook.
done-dismissed = Se ha descartado la entrega.
done-nothing-chosen = No se ha reenviado nada: marca primero las entregas.
done-replayed = { $count ->
    [0] No había nada que reenviar.
    [one] Se está reenviando 1 entrega.
   *[other] Se están reenviando { $count } entregas.
}
done-replayed-some = Entregas que se están reenviando: { $count }. Las demás no se han podido reenviar; abre una para ver por qué.
done-resumed = Se han reanudado los envíos.
done-recovered = Se están reenviando los fallos de ese periodo. Webhooks reactivados: { $count }.
done-tenant-created = Se ha creado el cliente.
done-tenant-deleted = Se han eliminado el cliente y sus datos.
done-logins-ended = Se han cerrado todas las sesiones y enlaces al portal de este cliente.
done-key-revoked = Se ha revocado la clave.

## Errors, by their code in the API

error-other = No se ha podido completar.
error-signed_out = Tu enlace o tu sesión ha caducado.
signed-out-help = Para volver a entrar, abre los ajustes de tus webhooks desde { $platform }.
error-stale_form = El formulario ha caducado y no se ha cambiado nada. Vuelve a abrir la página.
error-not_found = Aquí no hay nada. Puede que se haya eliminado.
error-forbidden = Esta sesión permite consultar, pero no hacer cambios.
error-unauthorized = Esa clave no es válida. Puede que se haya revocado.
error-wrong_kind_of_key = La consola necesita una clave de plataforma con permiso admin o read.
error-rate_limited = Demasiadas peticiones. Espera un momento y vuelve a intentarlo.
error-too_large = Es demasiado grande.
error-store_unavailable = El servicio no está disponible ahora mismo. Vuelve a intentarlo en un momento.
error-invalid_cursor = Esa página de la lista no existe.
error-paused = Los envíos están en pausa, así que ahora no se puede hacer una prueba.
error-too_many_webhooks = Ya tienes todos los webhooks permitidos. Edita o elimina uno.
error-webhook_disabled = El webhook está desactivado. Actívalo primero.
error-webhook_deleted = El webhook se ha eliminado, así que no hay adónde enviarla.
error-delivery_cancelled = Una entrega cancelada no se puede reenviar.
error-event_erased = El evento se ha borrado, y con él su cuerpo.
error-not_a_dead_letter = Solo se puede descartar una entrega fallida.
error-tenant_exists = Ya hay otro cliente con ese ID.
error-tenant_has_webhooks = El contrato no puede cambiar mientras el cliente tenga webhooks.
error-not_confirmed = Ese no es el ID del cliente, así que no se ha eliminado nada.

## Refused fields, by their name in the API

invalid-url = No se puede usar esa URL. Debe ser pública y empezar por https://.
invalid-description = No se puede guardar la descripción.
invalid-events = Revisa los tipos de evento.
invalid-headers = Revisa las cabeceras personalizadas.
invalid-maxConcurrency = Las peticiones simultáneas deben ser un número entero de 1 a 1000, o quedar en blanco.
invalid-rateLimit = Las peticiones por segundo deben ser un número entero de 1 a 100 000, o quedar en blanco.
invalid-notifyEmail = No se pueden enviar avisos a esa dirección de correo.
invalid-since = Revisa el inicio del periodo.
invalid-until = Revisa el final del periodo.
invalid-id = No se puede usar ese ID.
invalid-name = No se puede usar ese nombre.
invalid-color = El color se escribe como #rrggbb.
invalid-logo = El logotipo debe ser una imagen PNG, JPEG, WebP o SVG de hasta 100 KiB.
invalid-frameOrigins = Revisa los orígenes.
